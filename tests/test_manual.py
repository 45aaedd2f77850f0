"""The manual's Python runs, its links lead somewhere, and it lists every setting, command and flag."""

import dataclasses
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import typer
from harness import udsr

import udsr_dsl
from udsr_dsl.cli.main import app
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


@pytest.mark.parametrize(("name", "command"), typer.main.get_command(app).commands.items())
def test_every_command_and_flag_is_listed(name, command):
    reference = (ROOT / "docs" / "usage.md").read_text("utf-8")
    own = {"bench": "bench", "pretrain": "pretraining"}.get(name)
    page = (ROOT / "docs" / f"{own}.md").read_text("utf-8") if own else reference
    flags = [flag for parameter in command.params for flag in parameter.opts if flag.startswith("-")]
    assert f"`udsr {name} " in reference
    assert [flag for flag in flags if f"`{flag}" not in page] == []


@pytest.mark.usefixtures("plain_fonts")
def test_the_tutorial_runs_as_written_and_finds_stokes_law(tmp_path, monkeypatch):
    page, files = (ROOT / "docs" / "tutorial.md").read_text("utf-8"), ROOT / "examples" / "tutorial"
    assert f"```sr\n{(files / 'spheres.sr').read_text()}```" in page
    assert (
        subprocess.check_output([sys.executable, files / "simulate.py"], text=True)
        == (files / "spheres.csv").read_text()
    )
    shutil.copytree(files, tmp_path / "examples" / "tutorial")
    monkeypatch.chdir(tmp_path)
    for line in re.findall(r"^udsr (.*)", page, re.M):
        assert udsr(*shlex.split(line)).exit_code == 0, line
    (constant,) = udsr_dsl.load_result("spheres").best.constants
    assert abs(constant.value - 2 / 9) < constant.error < 0.001
