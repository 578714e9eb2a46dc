import re
import runpy
from pathlib import Path

import pytest

from metagate.core.config import load_config

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def test_the_settings_page_is_up_to_date_and_its_example_loads(tmp_path):
    page = runpy.run_path(str(ROOT / "docs" / "write_settings.py"))["page"]()
    (tmp_path / "config.toml").write_text(re.search(r"```toml\n(.*?)```", page, re.S)[1])

    assert (ROOT / "docs" / "settings.md").read_text(encoding="utf-8") == page
    assert len(load_config(tmp_path / "config.toml").settings.markets) == 2


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_link_and_source_file_that_a_page_names_exists(page):
    text = page.read_text(encoding="utf-8")
    named = [page.parent / link for link in re.findall(r"\]\((?!https?:)([^)#]+)", text)]
    packages = "core|daemon|trainer|simulator|metagate|tests|benchmarks|deploy"
    named += [ROOT / path for path in re.findall(rf"`((?:{packages})/[\w/.]*)", text)]

    assert [path for path in named if not path.exists()] == []


@pytest.mark.parametrize("page", [*PAGES, ROOT / "CHANGELOG.md"], ids=lambda page: page.name)
def test_every_link_to_a_section_finds_its_heading(page):
    def anchors(path):
        headings = re.findall(r"(?m)^#+ (.*)", path.read_text(encoding="utf-8"))
        return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}

    links = re.findall(r"\]\((?!https?:)([^)#]*)#([^)]+)", page.read_text(encoding="utf-8"))

    for file, anchor in links:
        assert anchor in anchors(page.parent / file if file else page), file
