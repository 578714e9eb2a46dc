"""The commented config that `init` writes."""

from collections.abc import Mapping, Sequence
from typing import Any

import tomlkit

from metagate.core.settings import Market, Settings
from metagate.core.settings.monitor import USUAL_PORT
from metagate.deploy.templating import render


def starter_config(
    markets: Sequence[Market],
    *,
    firm: Mapping[str, Any] | None = None,
    other_symbols: Sequence[str] = (),
) -> str:
    """`firm` holds the `[funded]` settings, if the account is a funded one."""
    return render(
        "config.toml.j2",
        _as_toml,
        markets=markets,
        firm=firm,
        other_symbols=list(other_symbols),
        default=Settings(),
        usual_port=USUAL_PORT,
    )


def _as_toml(value: Any) -> str:
    return str(tomlkit.item(str(value) if isinstance(value, str) else value).as_string())
