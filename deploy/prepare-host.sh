#!/usr/bin/env bash
# Prepares a Debian 13 host to run metagate and the terminal under Wine. Run it again to upgrade.
#
#   sudo bash prepare-host.sh SOURCE [INSTALLER]
#
# SOURCE is metagate's wheel or its clone. INSTALLER is the broker's mt5setup.exe, needed once.
# Programs go in /opt/metagate; the terminal, the config and the state in /var/lib/metagate.
set -euo pipefail

fail() { echo "prepare-host: $*" >&2; exit 2; }
check_wine() {
    local version remedy="Use Debian 13's Wine 10, or WineHQ's."
    version=$(wine --version 2>/dev/null)
    case $version in
        wine-10.*) ;;
        wine-[1-9][0-9].*) fail "this is $version, which the terminal takes for a debugger. $remedy" ;;
        *) fail "this is $version, which is too old for the terminal. $remedy" ;;
    esac
}
[[ -e ${1-} && -e ${2-/} ]] || fail "give metagate's wheel or clone, then the broker's mt5setup.exe."
if command -v wine >/dev/null; then check_wine; fi
[[ $EUID == 0 ]] || fail "run this with sudo."
source=$(realpath "$1") installer=${2:+$(realpath "$2")}
programs=/opt/metagate home=/var/lib/metagate
umask 022

echo "Installing Wine and a virtual display"
apt-get update -qq
packages=(ca-certificates curl fonts-liberation procps sudo x11vnc xauth xvfb)
command -v wine >/dev/null || packages+=(wine wine64)
DEBIAN_FRONTEND=noninteractive apt-get install -qqy --no-install-recommends "${packages[@]}"
check_wine
id metagate &>/dev/null || useradd --system --create-home --home-dir $home metagate
chmod 700 $home

echo "Installing metagate for Windows, and for Linux to manage the service"
mkdir -p $programs
export PATH=$programs/linux/bin:$PATH:$programs MAMBA_ROOT_PREFIX=$programs/mamba UV_LINK_MODE=copy
if ! command -v micromamba >/dev/null; then
    curl -fsSL -o $programs/micromamba \
        https://github.com/mamba-org/micromamba-releases/releases/latest/download/micromamba-linux-64
    chmod +x $programs/micromamba
fi
# conda-forge's Windows Python brings Microsoft's C runtime, parts of which Wine's own lacks.
[[ -x $programs/linux/bin/uv ]] ||
    micromamba create -qy -p $programs/linux -c conda-forge python=3.11 uv
[[ -e $programs/windows/python.exe ]] ||
    micromamba create -qy -p $programs/windows -c conda-forge --platform win-64 python=3.11
install=(uv pip install -q --python "$programs/linux/bin/python" --reinstall-package metagate)
"${install[@]}" "$source"
"${install[@]}" --compile-bytecode --python-platform windows \
    --target $programs/windows/Lib/site-packages "$source"

cat >$programs/wine.env <<EOF
WINEPREFIX=$home/wine
WINEDEBUG=-all
WINEDLLOVERRIDES='ucrtbase=n,b;mscoree,mshtml,winemenubuilder.exe='
DISPLAY=:77
LANG=C.UTF-8
NUMBA_CACHE_DIR=Z:$home/.cache/numba
EOF

cat >/usr/local/bin/metagate <<'EOF'
#!/usr/bin/env bash
# Runs metagate's Windows build as the service's user, from the service's folder.
set -euo pipefail
[[ $EUID == 0 || $(id -un) == metagate ]] || exec sudo "$0" "$@"
[[ $PWD == /var/lib/metagate/* ]] || cd /var/lib/metagate
[[ ${1-} != service ]] || exec /opt/metagate/linux/bin/metagate "$@"
[[ $EUID != 0 ]] || exec runuser -u metagate -- env -u XDG_RUNTIME_DIR "$0" "$@"
set -a; source /opt/metagate/wine.env; set +a
windows=(wine /opt/metagate/windows/python.exe -X utf8 -m metagate "$@")
[[ -f /dev/stdout || -f /dev/stderr ]] || exec "${windows[@]}"
# Python under Wine cannot start with a plain file as its output.
{ "${windows[@]}" 2>&1 >&3 3>&- | cat >&2; } 3>&1 | cat
EOF
chmod +x /usr/local/bin/metagate

in_wine() {
    runuser -u metagate -- env -u XDG_RUNTIME_DIR -C $home \
        bash -c 'set -a; source /opt/metagate/wine.env; exec xvfb-run -a "$@"' - "$@"
}
has_terminal() { compgen -G "$home/wine/drive_c/Program*/*/terminal64.exe" >/dev/null; }
if ! has_terminal; then
    [[ $installer ]] || fail "the terminal is not installed yet. Add the broker's mt5setup.exe."
    echo "Installing the terminal"
    install -o metagate "$installer" $home/mt5setup.exe
    in_wine wine winecfg -v win10
    in_wine timeout 15m wine mt5setup.exe /auto || true  # its status does not tell success
    in_wine wineserver -k || true
    rm $home/mt5setup.exe
    has_terminal || fail "the installer left no terminal64.exe. Check that it is for 64-bit MetaTrader 5."
fi

python -m metagate.deploy.linux >/etc/systemd/system/metagate-terminal.service
systemctl daemon-reload
systemctl enable metagate-terminal.service
systemctl restart metagate-terminal.service
echo "Done. Log the terminal in as docs/first-day.md shows, then run: metagate init"
