"""A fitted system as code, as LaTeX and as SBML."""
