"""`settle`: ends a search that leaves only noise."""
