from typing import Annotated

from typer import Option

from metagate.commands.options import Config, Set

_SLACK_SECONDS = 30  # beyond the longest connection attempt, before a worker counts as hung


def run(
    dry_run: Annotated[bool, Option("--dry-run", help="Follow prices; send nothing.")] = False,
    config: Config = None,
    overrides: Set = None,
) -> None:
    """Trade the config's markets, and retrain them on schedule.

    Ctrl-C stops it and leaves positions as they are.

    Example: metagate run --dry-run
    """
    from core.config import find_config
    from daemon import logs
    from daemon.folder import StateFolder
    from daemon.status import end_orphaned_worker
    from daemon.supervisor import supervise
    from metagate.live import Launch, load_for_trading, require_package

    settings = load_for_trading(config, overrides or ())
    require_package()
    launch = Launch(settings, find_config(config), overrides or (), dry_run)
    folder = StateFolder(settings.state_dir)
    monitor = launch.monitor()

    with folder.lock("supervisor", wait_seconds=1):
        logs.configure(folder.logs / "supervisor.log", console=True, on_alert=monitor.on_alert)
        end_orphaned_worker(settings)
        with monitor:
            silence_seconds = settings.terminal.timeout_seconds + _SLACK_SECONDS
            supervise(launch.work, silence_seconds, monitor.on_alert)
