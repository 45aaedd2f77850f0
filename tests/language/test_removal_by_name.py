import pytest

from udsr_dsl.errors import SpecError
from udsr_dsl.language.spec import bind, read_spec


def rules(text):
    return {
        rule.text for rule in bind(read_spec(f"data {{ target y; input x }}\n{text}"), None).holes[0].rules
    }


@pytest.mark.parametrize(
    ("name", "whole"),
    [
        ("length", "length 1..60"),
        ("at most CONST", "at most 12 CONST"),
        ("at least LINEAR, inputs", "at least 1 inputs, LINEAR"),
        ("prefer length", "prefer length 10"),
        ("prefer tanh", "prefer tanh by 0.3"),
    ],
)
def test_a_rule_is_removed_with_or_without_its_numbers(name, whole):
    assert (
        rules(f"constraints -= {{ {name} }}") == rules(f"constraints -= {{ {whole} }}") == rules("") - {whole}
    )


@pytest.mark.parametrize("line", ["at least CONST", "at most 11 CONST", "depth", "prefer sin"])
def test_only_what_is_there_is_removed(line):
    with pytest.raises(SpecError, match="there is no such rule"):
        rules(f"constraints -= {{ {line} }}")


@pytest.mark.parametrize("line", ["length", "at most CONST", "at most 2", "prefer sin"])
def test_a_rule_that_is_added_needs_its_numbers(line):
    with pytest.raises(SpecError, match="not complete"):
        rules(f"constraints {{ {line} }}")
