"""The manual's Python runs, its links lead somewhere, and it lists every setting."""

import dataclasses
import re
from pathlib import Path

import pytest

from udsr_dsl.language.settings import COMPONENTS

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
SNIPPETS = [
    code for page in PAGES for code in re.findall(r"```python\n(.*?)```", page.read_text("utf-8"), re.S)
]


@pytest.mark.parametrize("code", SNIPPETS, ids=range(len(SNIPPETS)))
def test_python_snippets_pass_their_own_assertions(code):
    assert "assert " in code
    exec(code, {})


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text("utf-8"), re.M)
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / path if path else page
        assert target.exists()
        assert not anchor or anchor in anchors(target)


@pytest.mark.parametrize("component", COMPONENTS)
def test_every_pipeline_setting_is_listed(component):
    name = {"aif": "decomposition", "pretrained": "pretraining", "powers": "powers"}.get(component, "method")
    page = (ROOT / "docs" / f"{name}.md").read_text("utf-8")
    assert [f.name for f in dataclasses.fields(COMPONENTS[component]) if f"`{f.name}`" not in page] == []
