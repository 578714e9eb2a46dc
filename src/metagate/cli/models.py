"""`metagate models`: the bundles, and which one trades."""

from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option, Typer

from metagate.cli import options
from metagate.cli.output import emit, points, ratio, table, verdict_lines
from metagate.core.overrides import parse_overrides

if TYPE_CHECKING:
    from metagate.api.models import CurrentBundle

app = Typer(
    help="List and compare bundles, and choose which one trades.\n\n"
    "Example: metagate models list --models models",
    no_args_is_help=True,
    rich_markup_mode=None,
)
WithoutStop = Annotated[
    bool, Option("--without-stop", help="Accept a bundle that trades with no stop.")
]


@app.command("list")
def list_bundles(
    models: options.Models = None,
    market: options.MarketName = None,
    config: options.Config = None,
    overrides: options.Set = None,
    as_json: options.Json = False,
) -> None:
    """List every bundle, oldest first.

    Example: metagate models list --market EURUSD_H1
    """
    from metagate.api.models import list_models

    listed = list_models(models, market=market, config=config, settings=parse_overrides(overrides))
    bundles = [info.summary() for info in listed]
    keys = ("market", "bundle", "recipe", "last_bar", "verdict")
    rows = [
        [*map(entry.get, keys), ", ".join(key for key in ("current", "pinned") if entry[key])]
        for entry in bundles
    ]
    emit(as_json, {"bundles": bundles}, table([(*keys, ""), *rows]))


@app.command()
def show(
    bundle: Annotated[
        str | None, Argument(metavar="[ID]", help="Default: the current one.")
    ] = None,
    models: options.Models = None,
    market: options.MarketName = None,
    config: options.Config = None,
    overrides: options.Set = None,
    as_json: options.Json = False,
) -> None:
    """Show one bundle's verdict, and how it was made.

    Example: metagate models show --market EURUSD_H1
    """
    from metagate.api.models import show_model

    info = show_model(
        bundle, models, market=market, config=config, settings=parse_overrides(overrides)
    )
    manifest, entry = info.manifest, info.summary()
    assert manifest
    facts = table(_in_words(entry | info.figures()).items())
    text = [*verdict_lines(manifest.verdict), f"  {manifest.verdict.basis}", facts]
    details = {"reasons": manifest.verdict.reasons, "manifest": manifest.model_dump(mode="json")}
    emit(as_json, entry | details, "\n".join(text))


@app.command()
def compare(
    bundles: Annotated[
        list[str] | None, Argument(metavar="[ID]...", help="Default: the newest four.")
    ] = None,
    models: options.Models = None,
    market: options.MarketName = None,
    config: options.Config = None,
    overrides: options.Set = None,
    as_json: options.Json = False,
) -> None:
    """Compare bundles by their out-of-sample results, and show the settings that differ.

    Example: metagate models compare 20260103-060012-481 20260110-060009-052
    """
    from metagate.api.models import compare_models

    compared = compare_models(
        bundles or (), models, market=market, config=config, settings=parse_overrides(overrides)
    )
    entries = [_in_words(entry) for entry in compared.rows]
    rows = [(key, *(entry.get(key) for entry in entries)) for key in entries[0] if key != "path"]
    emit(as_json, compared.summary(), table(rows))


@app.command()
def promote(
    bundle: Annotated[str, Argument(metavar="ID")],
    without_stop: WithoutStop = False,
    models: options.Models = None,
    market: options.MarketName = None,
    config: options.Config = None,
    overrides: options.Set = None,
    as_json: options.Json = False,
) -> None:
    """Make a bundle current, and pin it so that retraining does not replace it.

    Example: metagate models promote 20260103-060012-481
    """
    from metagate.api.models import promote_model

    _say_current(
        promote_model(
            bundle,
            models,
            without_stop=without_stop,
            market=market,
            config=config,
            settings=parse_overrides(overrides),
        ),
        as_json,
    )


@app.command()
def rollback(
    without_stop: WithoutStop = False,
    models: options.Models = None,
    market: options.MarketName = None,
    config: options.Config = None,
    overrides: options.Set = None,
    as_json: options.Json = False,
) -> None:
    """Go back to the bundle that was current before, and pin it.

    Example: metagate models rollback --market EURUSD_H1
    """
    from metagate.api.models import rollback_model

    _say_current(
        rollback_model(
            models,
            without_stop=without_stop,
            market=market,
            config=config,
            settings=parse_overrides(overrides),
        ),
        as_json,
    )


@app.command()
def unpin(
    models: options.Models = None,
    market: options.MarketName = None,
    config: options.Config = None,
    overrides: options.Set = None,
    as_json: options.Json = False,
) -> None:
    """Let the next training replace the current bundle again.

    Example: metagate models unpin --market EURUSD_H1
    """
    from metagate.api.models import unpin_model

    _say_current(
        unpin_model(models, market=market, config=config, settings=parse_overrides(overrides)),
        as_json,
    )


def _say_current(current: "CurrentBundle", as_json: bool) -> None:
    which = f"Bundle {current.bundle}" if current.bundle else "No bundle"
    until = "`metagate models unpin`" if current.pinned else "the next training"
    text = f"{which} is current for {current.market} until {until}."
    if (newest := current.newest_verdict) and newest != "proven":
        text += f" The newest verdict is {newest}, so a real account does not enter."
    emit(as_json, current.summary(), text)


def _in_words(entry: dict[str, Any]) -> dict[str, Any]:
    """Amounts are shown in points, as the other commands show them."""
    from metagate.api.models import UNITS

    def shown(key: str, value: Any) -> Any:
        if key in UNITS and value is not None:
            return points(value, 10.0 ** -entry["digits"])
        return ("yes" if value else "no") if key in ("current", "pinned") else ratio(key, value)

    return {
        key.replace("unseen_", "out_of_sample_"): shown(key, value) for key, value in entry.items()
    }
