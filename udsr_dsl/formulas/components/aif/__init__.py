"""`aif`: AI Feynman's decomposition into smaller problems."""
