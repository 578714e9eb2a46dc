"""One seed: random faults for a while, then calm, then the audit."""

from metagate.core.rule import BUY, FLAT, SELL
from tests.faults.storm import STORM_SECONDS, Storm, clear_up
from tests.faults.world import ACCOUNTS, World


def simulate(seed):
    """The world as it ended, with its `trace` and its `audit.violations`."""
    with World(seed, list(ACCOUNTS)[seed % len(ACCOUNTS)]) as world:
        storm = Storm(world)
        world.at_seam = storm.at_seam
        while world.clock.monotonic() < STORM_SECONDS and not world.audit.violations:
            storm.between_steps()
            world.step()
            world.clock.sleep(storm.pause())
        if not world.audit.violations:
            storm.end()
            settle(world)
    return world


def settle(world):
    """With no more faults, each market must reach its target and the journal the truth."""
    audit, markets = world.audit, world.settings.markets

    def run_until_bars_open(bars, pause):
        for _ in range(bars):
            for _ in range(3):
                world.step()
                world.clock.sleep(1)
            while (left := -world.mt5.broker.now % 180) > pause:
                world.clock.sleep(pause)
                world.step()
            world.clock.sleep(left)
        for _ in range(3):
            world.step()
            world.clock.sleep(1)

    def aim(sides):
        for market, side in zip(markets, sides, strict=True):
            world.signals[market.name].forced[audit.closed_bar(market) + 1] = side

    sides = [world.random.choice((BUY, SELL, FLAT)) for _ in markets]
    aim(sides)
    world.loss_limits.clear()
    world.options["practice_trades"] = "false"
    world.host.save_config(world.config_text())
    world.removed.clear()
    world.command("adopt")
    run_until_bars_open(1 if audit.traces_are_timely else 4, 45)
    clear_up(world)
    run_until_bars_open(4, 90)
    world.command("adopt")
    for halt in ("daily_loss", "drawdown", None):
        world.command("resume", halt=halt)
    for market in markets:  # by now the last save must be in force
        audit.volumes[market.name] = {world.volumes[market.symbol, market.timeframe]}
    run_until_bars_open(1, 60)
    for market, side in zip(markets, sides, strict=True):
        audit.check_on_target(market, side, stopped_since=0)
    turned_at = world.mt5.broker.now - 180 - audit.restamped_seconds
    aim(sides := [-side or BUY for side in sides])
    run_until_bars_open(1, 60)
    for market, side in zip(markets, sides, strict=True):
        audit.check_on_target(market, side, stopped_since=turned_at)
    audit.check_journal(world.host.worker.journal)
