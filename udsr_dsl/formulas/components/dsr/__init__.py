"""`dsr`: a recurrent policy proposes expressions, and learns from the best."""
