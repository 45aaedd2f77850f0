"""A checked spec joined to the columns of a table."""
