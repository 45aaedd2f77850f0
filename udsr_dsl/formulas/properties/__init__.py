"""Checking the `require` block against a fitted formula."""
