"""The command that writes a first spec for a table."""

COMMANDS = ()
