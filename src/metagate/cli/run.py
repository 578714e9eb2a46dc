from typing import Annotated

from typer import Option

from metagate.cli.options import Config, Set
from metagate.core.overrides import parse_overrides


def run(
    dry_run: Annotated[
        bool, Option("--dry-run", help="Trade on paper, and send no order.")
    ] = False,
    config: Config = None,
    overrides: Set = None,
) -> None:
    """Trade the config's markets, and retrain them on schedule.

    Ctrl-C stops it and leaves positions as they are.

    Example: metagate run --dry-run
    """
    from metagate.api.run import run

    run(dry_run=dry_run, config=config, settings=parse_overrides(overrides))
