"""The examples of the language reference are complete specs."""

import re
from pathlib import Path

import pytest

from udsr_dsl.language.spec import bind, read_spec

DOCS = Path(__file__).parents[2] / "docs"
REFERENCE = "".join(
    (DOCS / page).read_text(encoding="utf-8") for page in ("language.md", "units.md", "operators.md")
)
EXAMPLES = re.findall(r"^```sr\n(.*?)^```", REFERENCE, re.MULTILINE | re.DOTALL)


@pytest.mark.parametrize("example", EXAMPLES, ids=range(len(EXAMPLES)))
def test_example(example):
    assert bind(read_spec(example), None).equation.target


def test_the_reference_has_examples():
    assert EXAMPLES
