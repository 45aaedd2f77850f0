"""Screening in float32, for the expressions and tables where six digits rank as well as sixteen."""
