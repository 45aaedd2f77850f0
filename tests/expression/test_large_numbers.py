import sympy as sp

from udsr_dsl.expression.printing import to_text
from udsr_dsl.expression.symbolic import plain_leaf
from udsr_dsl.expression.tree import Number


def test_a_large_number_that_is_whole_by_chance_is_not_written_as_an_integer():
    chance, stated = Number(708990157497887.0), Number(299792458.0)
    assert (to_text(chance), to_text(stated)) == ("708990157497887.0", "299792458")
    assert isinstance(plain_leaf(chance), sp.Float) and isinstance(plain_leaf(stated), sp.Integer)
