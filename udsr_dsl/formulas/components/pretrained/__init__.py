"""`pretrained`: a policy that starts from a reading of the data."""
