"""Find a formula in data when you already know some physics."""
