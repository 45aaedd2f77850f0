from udsr_dsl.formulas.space.unit_equations import CHOSEN, new_equations, solve_units

CHOSEN, new_ledger, balance = CHOSEN, new_equations, solve_units
