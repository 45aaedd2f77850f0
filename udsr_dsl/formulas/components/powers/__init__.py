"""`powers`: local search over sums of products of powers."""
