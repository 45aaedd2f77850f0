from udsr_dsl.language.rules.rule_set import Breach as Breach
