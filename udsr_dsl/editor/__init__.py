"""Help with writing specs: the formatter, the language server and the notebook magic."""
