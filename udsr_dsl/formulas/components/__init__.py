"""The methods that a `pipeline` can name."""
