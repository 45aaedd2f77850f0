"""The `udsr` command."""
