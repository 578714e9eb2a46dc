"""One market's results in money."""

from datetime import datetime

import pytest

import metagate
from metagate.core.archive import archive_path, read_archive
from metagate.core.costs import Costs
from metagate.core.registry import ModelRegistry
from metagate.core.rule import Rule
from metagate.simulator.markets import generate, write_export
from metagate.simulator.terminal import SimulatedAccount, SimulatedSymbol
from tests.api.test_account import lively_market, sized
from tests.bundles import write_bundle
from tests.daemon.rig import Rig, hourly_bars

START = datetime(2024, 1, 1)


def one_long_trade(folder, symbol, opening, closing, digits):
    """Bars and a bundle that buys at `opening`, with no spread, and holds until `closing`."""
    bars = generate(300, symbol=symbol, digits=digits, start=START)
    bars.spread[:] = 0
    for column in (bars.open, bars.high, bars.low, bars.close):
        column[:250], column[250:] = opening, closing
    registry = ModelRegistry(folder / f"{symbol}_H1")
    write_bundle(registry, START, symbol=symbol, digits=digits, rule=Rule(), costs=Costs())
    return bars


def test_profit_is_converted_at_the_rate_of_the_exit(tmp_path):
    bars = one_long_trade(tmp_path, "USDJPY", 150.0, 160.0, 3)
    settings = {"costs.commission_per_lot": 7}

    result = metagate.backtest(bars, tmp_path, volume=0.5, settings=settings)

    (trade,) = result.rows()
    assert (trade["market"], trade["volume"]) == ("USDJPY_H1", 0.5)
    assert trade["profit"] == result.summary()["profit"] == 3121.5  # 10 x 50,000 / 160 - 3.5
    assert result.money.equity[-1] == 3121.5


@pytest.mark.parametrize(("symbol", "missing"), [("EURGBP", "GBPUSD"), ("US500", "contract_size")])
def test_a_market_of_unknown_value_is_tested_and_says_what_is_missing(tmp_path, symbol, missing):
    result = metagate.backtest(one_long_trade(tmp_path, symbol, 0.8, 0.9, 5), tmp_path)

    assert (result.summary()["net"], result.summary()["profit"]) == (0.1, None)
    assert missing in " ".join(result.caveats)


def test_a_rate_can_come_from_a_further_file_or_a_setting(tmp_path):
    bars = one_long_trade(tmp_path, "EURGBP", 0.8, 0.9, 5)
    cable = generate(300, symbol="GBPUSD", start=START)
    path = write_export(cable, tmp_path / "GBPUSD_H1.csv")

    def profit(**options):
        return metagate.backtest(bars, tmp_path, volume=1, **options).summary()["profit"]

    assert profit(currency="gbp") == 10_000
    assert profit(settings={"instrument.exchange_rate": 1.3}) == 13_000
    assert profit(settings={"account.rate_bars": [str(path)]}) == round(1e4 * cable.open[-1], 2)


def test_a_training_charges_the_commission_for_a_lot(tmp_path):
    bars = generate(2_500, symbol="XAUUSD", price=2_000.0, digits=2)

    trained = metagate.train(bars, tmp_path, settings={"costs.commission_per_lot": 7})

    assert trained.manifest.costs.commission == pytest.approx(0.07)


def test_a_commission_that_cannot_be_converted_is_refused(tmp_path):
    with pytest.raises(metagate.InputError, match="GBPUSD"):
        metagate.train(
            generate(2_500, symbol="EURGBP"), tmp_path, settings={"costs.commission_per_lot": 7}
        )


def test_the_archive_keeps_the_terminals_contract_and_account(tmp_path):
    index = SimulatedSymbol(hourly_bars("DE40"), trade_contract_size=25, currency_profit="EUR")
    account = SimulatedAccount(currency="EUR", leverage=20)
    rig = Rig(tmp_path, instruments=[index], account=account).start().command("retrain").run(5)

    terms = read_archive(archive_path(tmp_path, "DE40_H1")).terms
    result = metagate.backtest(start="2023-12-01", settings=rig.config)

    assert (terms.leverage, terms.netting) == (20, False)
    assert (result.money.currency, result.money.contract_size) == ("EUR", 25)


@pytest.mark.parametrize("symbol", ["EURUSD", "USDJPY"])
@pytest.mark.parametrize("balance", [None, 50_000])
def test_one_market_is_sized_by_risk_percent_as_an_account_is(tmp_path, symbol, balance):
    bars = lively_market(tmp_path, symbol)
    limits = {"max_daily_loss_percent": 100, "max_drawdown_percent": 100}
    settings = sized([bars], risk_percent=1) | {"account": limits}
    if balance:
        settings["account"]["balance"] = balance

    rows = metagate.backtest(bars, tmp_path, settings=settings).rows()

    in_account = metagate.backtest_account([bars], tmp_path, settings=settings).rows()
    # An account rounds each charge to cents, as a broker does.
    assert rows == [row | {"profit": pytest.approx(row["profit"], abs=0.03)} for row in in_account]
    assert rows == metagate.replay(bars, tmp_path, settings=settings).rows()
    assert len({row["volume"] for row in rows}) > 3


def test_a_risk_too_small_for_any_volume_makes_no_money_and_says_so(tmp_path):
    bars = lively_market(tmp_path, "EURUSD")

    result = metagate.backtest(bars, tmp_path, settings=sized([bars], risk_percent=0.001))

    assert result.summary()["profit"] == 0
    assert f"for {len(result.trades)} trades" in str(result.caveats)
