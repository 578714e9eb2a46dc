from typing import Annotated

from typer import Option

from metagate.cli.options import Config, Set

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
    from metagate.api.live import Launch, load_for_trading, require_package
    from metagate.core.config import find_config
    from metagate.daemon.monitor.status import end_orphaned_worker
    from metagate.daemon.runtime import logs
    from metagate.daemon.runtime.supervisor import supervise
    from metagate.daemon.state.paths import StateFolder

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
