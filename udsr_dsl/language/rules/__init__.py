"""The rules of a `constraints` block: their classes, what they compile to, and their check on a tree."""
