"""The commands that turn a saved run into code or a page."""

COMMANDS = ()
