"""Tables in, named float64 columns out."""
