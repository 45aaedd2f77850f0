"""What a family of models must provide, and the parts that all families build with."""
