"""The methods that a `pipeline` can name, one folder each, and what they all work with."""
