from udsr_dsl.language.checking.constraints import merge_rules as merge_rules
from udsr_dsl.language.rules.kinds import Rule
from udsr_dsl.language.syntax.constraints import read_line as read_line


def concerns(rule: Rule, library: set[str]) -> bool:
    return rule.concerns(library)
