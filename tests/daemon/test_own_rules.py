"""Stops that move, blackouts, related bars and unfamiliar conditions, on a running daemon."""

import json
import os
from datetime import datetime
from itertools import pairwise

import numpy as np
import pytest

from metagate.api.live_vs_backtest import compare_markets
from metagate.api.market_data import load_market_data
from metagate.core.manifest import FeatureSpec
from metagate.core.rule import BUY, FLAT, SELL
from metagate.daemon.monitor.decisions import explain
from metagate.simulator.faults import Outcome
from metagate.simulator.terminal import SimulatedSymbol
from tests.bundles import RULE, logistic_model
from tests.daemon.mishaps import damage_table
from tests.daemon.rig import Rig, hourly_bars
from tests.daemon.test_doctor import troubles

TRAILING = RULE._replace(trailing_multiple=6.0)


def stop_points(rig):
    (position,) = rig.positions
    return position.sl_points


def warnings(rig):
    return json.loads(rig.worker.folder.snapshot.read_bytes())["markets"]["EURUSD_H1"]["warnings"]


class TestTrailing:
    @pytest.fixture
    def rig(self, tmp_path):
        return Rig(tmp_path).start(rule=TRAILING).next_bar(BUY)

    @pytest.mark.parametrize("side", [BUY, SELL])
    def test_it_only_tightens_and_is_journalled(self, tmp_path, side):
        rig = Rig(tmp_path).start(rule=RULE._replace(trailing_multiple=11.0)).next_bar(side)

        stops = [stop_points(rig), *(stop_points(rig.next_bar()) for _ in range(30))]

        assert all(side * (later - earlier) >= 0 for earlier, later in pairwise(stops))
        assert stops[-1] != stops[0]
        assert round(rig.journal.open_positions()[0].stop * 1e5) == stops[-1]

    def test_a_stop_that_was_tightened_by_hand_stays(self, rig):
        (position,) = rig.positions
        position.sl_points = by_hand = position.sl_points + 1_000

        assert stop_points(rig.next_bar()) == by_hand

    @pytest.mark.parametrize("outcome", [Outcome(None), Outcome(10006), Outcome(None, fills=1)])
    def test_a_refused_or_lost_request_is_made_good_even_after_a_crash(self, rig, outcome):
        first = stop_points(rig)
        rig.mt5.faults.outcomes.append(outcome)
        rig.next_bar(seconds=1).start().run(2)

        assert stop_points(rig) > first
        assert round(rig.journal.open_positions()[0].stop * 1e5) == stop_points(rig)

    def test_a_stop_that_neither_the_journal_nor_the_list_shows_is_not_loosened(self, rig):
        rig.mt5.faults.positions_lag_seconds = 100 * 3_600
        rig.worker.close()
        damage_table(rig.settings.state_dir, "decisions")
        stops = [stop_points(rig)]

        for _ in range(12):
            rig.clock.sleep(3_600)
            stops.append(stop_points(rig.start()))

        assert stops == sorted(stops)
        assert stops[-1] > stops[0]
        assert len(list(rig.worker.folder.stops.iterdir())) == 1

    def test_a_stop_from_before_a_split_is_not_sent_again(self, rig):
        moved = stop_points(rig.next_bar())

        rig.mt5.back_office.split_stock("EURUSD", 4, keeps_stops=False)

        assert stop_points(rig.run(40).start()) == pytest.approx(moved / 4, rel=0.002)

    def test_it_keeps_to_the_stop_level_and_is_left_while_frozen(self, rig):
        symbol, first = rig.mt5.instruments["EURUSD"], stop_points(rig)
        symbol.trade_freeze_level = 5_000
        assert stop_points(rig.next_bar()) == first

        symbol.trade_freeze_level, symbol.trade_stops_level = 0, 1_100
        rig.next_bar()

        assert stop_points(rig) == round(rig.strategy.feed.quote.bid * 1e5) - 1_101
        assert rig.strategy.decision.outcome.endswith("done.")

    def test_it_finds_a_stop_level_that_the_broker_does_not_publish(self, tmp_path):
        rig = Rig(tmp_path).start(rule=RULE._replace(trailing_multiple=0.1)).next_bar(BUY)
        rig.mt5.instruments["EURUSD"].floating_stops_level = 50

        rig.next_bar(seconds=10)

        assert stop_points(rig) == round(rig.strategy.feed.quote.bid * 1e5) - 60


class TestBlackouts:
    def rig(self, folder, events, **risk):
        self.file = folder / "events.csv"
        self.write(events)
        return Rig(folder, {"risk": {"blackouts": self.file} | risk}).start()

    def write(self, events):
        self.file.write_text("time,currency\n" + "".join(f"2024-01-{each}\n" for each in events))
        os.utime(self.file, (len(self.file.read_text()),) * 2)

    def test_no_entry_in_one_but_exits_go_on(self, tmp_path):
        rig = self.rig(tmp_path, ["09 11:15,USD", "09 12:00,JPY", "09 13:00,EUR", "30 10:00,USD"])

        assert rig.next_bar(BUY).exposure == []
        assert rig.why() == "In a blackout around an event."
        assert rig.next_bar().exposure == [0.1]
        assert rig.next_bar(SELL).exposure == []
        assert not warnings(rig)

    def test_a_late_entry_does_not_slip_into_one(self, tmp_path):
        rig = self.rig(tmp_path, ["09 11:31,USD"])
        rig.mt5.faults.algo_trading_off = True
        rig.next_bar(BUY).skip_to(datetime(2024, 1, 9, 11, 2))
        rig.mt5.faults.algo_trading_off = False

        assert rig.run(5).exposure == []
        assert "blackout" in rig.strategy.decision.outcome

    def test_it_says_when_the_file_has_run_out_and_follows_an_edit(self, tmp_path):
        rig = self.rig(tmp_path, ["08 11:00,USD"])
        assert "has run out" in rig.heard("calendar")[0]

        self.write(["08 11:00,USD", "09 11:10,USD"])

        assert rig.next_bar(BUY).exposure == []
        assert not warnings(rig)

    def test_a_broken_file_leaves_the_last_events_and_after_a_restart_no_entries(self, tmp_path):
        rig = self.rig(tmp_path, ["09 11:10,USD"])
        self.write(["99 soon,USD"])

        assert rig.next_bar(BUY).exposure == []
        assert rig.next_bar().exposure == [0.1]
        assert rig.start().next_bar(SELL).exposure == []
        assert "line 2" in rig.why()

    @pytest.mark.parametrize(("server_zone", "alerts"), [("UTC+2", 0), ("UTC", 1)])
    def test_it_notices_a_wrong_server_zone(self, tmp_path, server_zone, alerts):
        rig = self.rig(tmp_path, ["30 10:00,USD"], blackout_zone="UTC")
        rig.alerts.clear()
        rig.config["bars"] = {"server_zone": server_zone}

        assert len(rig.start().next_bar().heard("calendar")) == alerts


class TestRelated:
    def rig(self, folder, other=None, symbol="GBPUSD"):
        self.other = SimulatedSymbol(other or hourly_bars("GBPUSD", seed=1))
        config = {
            "markets": [{"symbol": "EURUSD", "timeframe": "H1", "volume": 0.1}],
            "training": {"related": ["GBPUSD", "D1"]},
        }
        rig = Rig(folder, config, [SimulatedSymbol(hourly_bars()), self.other])
        related = {
            "GBPUSD": {"symbol": symbol, "timeframe": "H1", "digits": 5},
            "D1": {"symbol": "", "timeframe": "D1", "digits": 5},
        }
        rig.signal = None
        return rig.start(
            features=FeatureSpec(families={"mean_gap": (3, 20)}, digits=5, related=related),
            main=logistic_model(np.eye(14)[2]),  # it follows GBPUSD's last bar
            meta=logistic_model(np.zeros(14), 5),
        )

    def test_it_waits_for_a_bar_that_is_due(self, tmp_path):
        rig = self.rig(tmp_path)
        self.other.bad_data.bars_late_seconds = 3
        before = rig.strategy.decision

        assert rig.next_bar(seconds=2).strategy.decision is before
        assert rig.run(2).strategy.decision.p_buy is not None

    def test_bars_that_stay_late_give_no_signal(self, tmp_path):
        rig = self.rig(tmp_path)
        self.other.bad_data.bars_late_seconds = 600

        assert rig.next_bar(seconds=8).strategy.decision.p_buy is None
        assert rig.why() == "The related GBPUSD has no fresh bar."
        assert "lag" in rig.heard("related_missing")[0]

    def test_a_closed_market_gives_its_last_bar_and_then_no_signal(self, tmp_path):
        rig = self.rig(
            tmp_path, hourly_bars("GBPUSD", seed=1).between(None, datetime(2024, 1, 9, 11))
        )

        assert rig.next_bar(seconds=8).strategy.decision.p_buy is not None
        assert rig.next_bar(seconds=8).strategy.decision.p_buy is None
        assert not warnings(rig)

    def test_an_unknown_symbol_is_named(self, tmp_path):
        rig = self.rig(tmp_path, symbol="gbpusd").next_bar(seconds=8)

        assert rig.exposure == []
        assert "no symbol 'gbpusd'" in warnings(rig)[0]

    def test_they_are_archived_for_training_and_for_the_comparison(self, tmp_path):
        rig = self.rig(tmp_path).command("retrain").run(4)
        for _ in range(8):
            rig.next_bar(seconds=8)

        bars = load_market_data(rig.settings).bars
        compared = compare_markets(rig.settings, rig.journal, None, 0, np.inf)["EURUSD_H1"]

        assert bars.related["GBPUSD"].time[-1] == bars.time[-1]
        assert bars.related["D1"].close[-1] == bars.close[-11]
        assert compared["same_trades"] == compared["live_trades"] == compared["tester_trades"] > 1


def test_unfamiliar_conditions_name_the_feature_and_leave_exits_free(tmp_path):
    rig = Rig(tmp_path).start().next_bar(BUY)
    rig.write_bundle(familiar={"mean_gap_3": (-1, 1), "mean_gap_20": (1, 2)})

    assert rig.run(2).next_bar().exposure == [0.1]
    assert rig.next_bar(SELL).next_bar().exposure == []
    assert rig.why().endswith("the training range of mean_gap_20.")
    assert explain(rig.strategy.decision).startswith("No entry. Unfamiliar conditions")


def test_practice_trades_obey_the_side_and_the_hours(tmp_path):
    rule = RULE._replace(enter_gate=1.0, only_side=BUY, entry_from=13 * 3_600, entry_until=0)
    rig = Rig(tmp_path).start(rule=rule, practice_gate=0.1)

    targets = [rig.next_bar(side).strategy.decision.target for side in (BUY, BUY, SELL, BUY)]

    assert targets == [FLAT, FLAT, FLAT, BUY]


def test_doctor_checks_the_related_symbols_and_the_calendar(tmp_path):
    events = tmp_path / "events.csv"
    config = {"training": {"related": ["D1", "GBPUSD"]}, "risk": {"blackouts": events}}
    rig = Rig(tmp_path, config)

    related, calendar = troubles(rig)
    assert related.startswith("fail EURUSD_H1 related GBPUSD: The broker has no symbol")
    assert calendar.startswith("fail EURUSD_H1 blackouts: Cannot read")
    events.write_text("time,currency\n2024-01-01 10:00,USD\n")
    assert "has run out" in troubles(rig)[1]


def test_an_experiment_on_the_archive_takes_related_bars_from_other_markets(tmp_path):
    symbols = [SimulatedSymbol(hourly_bars()), SimulatedSymbol(hourly_bars("GBPUSD", seed=1))]
    rig = Rig(tmp_path, instruments=symbols).start().command("retrain").run(4)
    rig.trainings[0].succeed()
    rig.run(6).config["training"] = {"related": ["GBPUSD", "H4"]}

    bars = load_market_data(rig.settings, market="EURUSD_H1").bars

    assert bars.related["GBPUSD"].symbol == "GBPUSD"
    assert bars.related["H4"].timeframe == "H4"
