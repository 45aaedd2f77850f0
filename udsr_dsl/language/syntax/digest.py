from udsr_dsl.language.digest import digest as digest
from udsr_dsl.language.digest import same_statements as same_statements
