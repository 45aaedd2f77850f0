"""The expressions that a spec allows: its rules, compiled to masks."""
