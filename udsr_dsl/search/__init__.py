"""The search loop and its components."""
