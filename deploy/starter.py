"""The commented config that `init` writes."""

from collections.abc import Sequence
from typing import Any

import tomlkit

from metagate.core.settings import Market, Settings
from metagate.deploy.templating import render


def starter_config(
    markets: Sequence[Market], *, funded: bool = False, other_symbols: Sequence[str] = ()
) -> str:
    return render(
        "config.toml.j2",
        _as_toml,
        markets=markets,
        funded=funded,
        other_symbols=list(other_symbols),
        default=Settings(),
    )


def _as_toml(value: Any) -> str:
    return str(tomlkit.item(str(value) if isinstance(value, str) else value).as_string())
