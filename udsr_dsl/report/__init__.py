"""A saved run of any family as one self-contained HTML page."""
