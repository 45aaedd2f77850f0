"""From fitted candidates to tidy formulas, a front and one choice."""
