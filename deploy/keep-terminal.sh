#!/usr/bin/env bash
# Starts the terminal whenever none is running. metagate-terminal.service runs this on its display.
#
# systemd cannot do that itself. The terminal replaces its own process when it updates, and a
# restart of the unit would end Wine's server, and the daemon with it.
set -u
pause_seconds=${1-10}

# Wine shows a program by its path. Stopping at a colon skips a path that is only an argument.
terminal_runs() { pgrep -u "$EUID" -f '^(.:|/)[^:]*terminal64\.exe' >/dev/null; }
display_runs() { pgrep -u "$EUID" -x Xvfb >/dev/null; }

while display_runs; do
    terminal_runs || wine "$WINEPREFIX"/drive_c/Program*/*/terminal64.exe
    sleep "$pause_seconds"
done
echo "The virtual display has ended." >&2
exit 1
