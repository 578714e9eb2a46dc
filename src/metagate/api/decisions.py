"""Why each bar did or did not trade."""

from dataclasses import dataclass
from typing import Any

from metagate.api.arguments import Date, File, as_span
from metagate.api.control_config import load_for_control
from metagate.core.errors import InputError
from metagate.core.overrides import Overrides
from metagate.core.summary import Summarised
from metagate.daemon.monitor.decisions import describe_decision
from metagate.daemon.monitor.running import folder_in_use, market_named
from metagate.daemon.state.journal import Journal

_USUAL_LIMIT = 20
MOST_DECISIONS = 100_000


@dataclass(frozen=True, repr=False)
class DecisionHistory(Summarised):
    decisions: list[dict[str, Any]]  # market by market, oldest first


def decisions(
    market: str | None = None,
    *,
    start: Date | None = None,
    until: Date | None = None,
    limit: int | None = None,
    config: File | None = None,
    settings: Overrides | None = None,
) -> DecisionHistory:
    """Each market's latest `limit` decisions on the bars from `start` on and before `until`.

    Without a `limit`, that is all of them if `start` is given, and otherwise 20.
    """
    if limit is not None and limit < 1:
        raise InputError(f"The limit must be at least 1, not {limit}.")
    loaded = load_for_control(config, settings).settings
    name = market_named(loaded, market)
    first, end = as_span(start, until)
    most = min(limit or (MOST_DECISIONS + 1 if start else _USUAL_LIMIT), MOST_DECISIONS + 1)
    found = []
    with Journal.reading(folder_in_use(loaded).journal) as journal:
        for each in [name] if name else [each.name for each in loaded.markets]:
            found += journal.decisions(each, most, start=first, until=end)[::-1]
            if len(found) > MOST_DECISIONS:
                raise InputError(
                    f"That is more than {MOST_DECISIONS:,} decisions. Ask for fewer, with "
                    "--market, --from, --until or --limit."
                )
    return DecisionHistory([describe_decision(decision) for decision in found])
