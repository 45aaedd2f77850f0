from collections.abc import Sequence

from udsr_dsl.language.checking.constraints import refuse_other_statements as refuse_other_statements
from udsr_dsl.language.checking.constraints import tree_rules as tree_rules
from udsr_dsl.language.rules.kinds import Rule
from udsr_dsl.language.rules.rule_set import RuleSet
from udsr_dsl.language.rules.trees import Tree as Tree


def broken_rules(tree: Tree, rules: Sequence[Rule], growing: bool = False) -> list[Rule]:
    return RuleSet(rules).broken(tree, growing) if rules else []
