"""A run of any family of models: what was asked of it, and what it keeps on disk."""
