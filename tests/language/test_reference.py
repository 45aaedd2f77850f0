"""The examples of the language reference are complete specs."""

import re
from pathlib import Path

import pytest

from udsr_dsl.language.binding import bind
from udsr_dsl.language.spec import read_spec

REFERENCE = (Path(__file__).parents[2] / "docs" / "language.md").read_text(encoding="utf-8")
EXAMPLES = re.findall(r"^```sr\n(.*?)^```", REFERENCE, re.MULTILINE | re.DOTALL)


@pytest.mark.parametrize("example", EXAMPLES, ids=range(len(EXAMPLES)))
def test_example(example):
    assert bind(read_spec(example), None).target


def test_the_reference_has_examples():
    assert EXAMPLES
