from udsr_dsl.language.syntax.nodes import with_column as with_column
