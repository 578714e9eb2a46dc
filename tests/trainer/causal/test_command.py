import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from tests.browser import HOSTILE, check_page
from tests.trainer.causal.tables import ADJUSTING, shop

SIMPSON = "x,a,y\n" + "".join(row * 3 for row in ("A,0,10\n", "A,1,20\n", "B,0,30\n", "C,1,0\n"))
SHOP = ("effect", "shop.csv", "--outcome", "spend", "--treatment", "coupon")
ALL = ("--covariates", "all")


@pytest.mark.parametrize("method", ADJUSTING)
def test_the_worked_example_turns_minus_ten_into_plus_ten(cli, method):
    Path("t.csv").write_text(SIMPSON, encoding="utf-8")
    columns = ("--outcome", "y", "--treatment", "a", "--covariates", "x")
    found = cli("effect", "t.csv", *columns, "--folds", "loo", "--method", method, "--json").json
    assert (found["naive"], found["effect"]) == pytest.approx((-10, 10))
    assert found["ci_low"] <= found["effect"] <= found["ci_high"]
    assert "no overlap" in found["remarks"][0]


@pytest.mark.parametrize("method", ["dml", "aipw"])
def test_the_worked_example_holds_with_its_groups_numbered(cli, method):
    Path("t.csv").write_text(SIMPSON.translate(str.maketrans("ABC", "123")), encoding="utf-8")
    ran = cli(
        "effect", "t.csv", "--outcome", "y", "--treatment", "a", *ALL, "--method", method, "--json"
    )
    assert ran.json["effect"] == pytest.approx(10)


def test_names_may_differ_in_case_and_hold_commas(cli):
    shop(200).rename(columns={"age": "age, years"}).to_csv("shop.csv")
    lists = ("--covariates", "age, years", "--covariates", " TOWN,")
    assert cli(*SHOP, *lists, "--json").json == cli(*SHOP, *ALL, "--json").json


def test_each_row_s_effect_is_written(cli):
    table = shop(200)
    table.to_csv("shop.csv")
    ran = cli(*SHOP, *ALL, "--method", "x", "--units", "units.csv")
    assert "on the treated" in ran.out
    assert pd.read_csv("units.csv").effect.corr(table.age) > 0.8


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (("--plot", "shop.csv"), "would overwrite"),
        (("--units", "u.csv"), "no effect for each row"),
        (("--exact", "town"), "method `match`"),
        (("--folds", "many"), "`loo` or `time`"),
        (("--plot", "p.html", "--colour", "twon"), "Did you mean 'town'"),
    ],
)
def test_a_wrong_option_gets_a_message(cli, options, message):
    shop(100).to_csv("shop.csv")
    ran = cli(*SHOP, *ALL, *options)
    assert (ran.status, ran.out) == (2, "")
    assert message in ran.err


def test_the_plots_show_names_as_text(cli, browser):
    table = shop(300).replace({"Oslo": HOSTILE})
    table.rename(columns={"age": HOSTILE}).to_csv("shop.csv")
    assert cli(*SHOP, *ALL, "--method", "t", "--plot", "p.html", "--colour", "town").status == 0
    page = check_page(browser, Path("p.html").absolute().as_uri())
    assert HOSTILE in page.locator("figcaption").first.inner_text()
    assert page.locator("figcaption .dots").count() == 3
    assert {"Residuals", "Balance", "Uplift curve"} <= {*page.locator("h2").all_inner_texts()}


def test_the_manual_s_examples_run(cli):
    manual = (Path(__file__).parents[3] / "docs/causal.md").read_text(encoding="utf-8")
    examples = re.findall(r"```python\n(.*?)```", manual, re.DOTALL)
    commands = re.findall(r"^metagate (effect .*)", manual, re.MULTILINE)
    assert examples
    assert commands
    exec("\n".join(examples), {})
    for command in commands:
        assert cli(*command.split()).status == 0, command


@pytest.mark.parametrize(("method", "failed"), [("naive", True), ("aipw", False)])
def test_the_page_s_headline_legends_and_interval(cli, browser, method, failed):
    shop(600).to_csv("shop.csv")
    found = cli(*SHOP, *ALL, "--method", method, "--plot", "p.html", "--json").json
    page = check_page(browser, Path("p.html").absolute().as_uri())
    lead = page.locator(".lead")

    assert ("balance has failed" in lead.locator("h2").inner_text()) == failed
    assert ("unlikely to be chance" in lead.inner_text()) != failed
    assert lead.locator(".xtick").count() >= 3
    assert "effect on spend" in lead.inner_text()
    assert (
        f"({found['ci_low']:.3g} to {found['ci_high']:.3g})" in lead.locator(".chart").inner_text()
    )
    legends = [text.split(":")[0] for text in page.locator("figcaption").all_inner_texts()]
    assert legends[:2] == (["coupon"] if failed else ["age", "coupon"])


def test_a_covariate_that_adjusting_cannot_balance_is_named(cli):
    table = shop(2000)
    table["coupon"] = table.age + np.random.default_rng(5).normal(size=2000) / 4 > 0
    table.to_csv("shop.csv")
    found = cli(*SHOP, *ALL, "--plot", "p.html", "--json").json
    assert found["randomisation"][0]["unbalanced"][0] == "age"
    assert any("Balance has failed" in remark for remark in found["remarks"])
    assert ", but balance has failed</h2>" in Path("p.html").read_text(encoding="utf-8")
