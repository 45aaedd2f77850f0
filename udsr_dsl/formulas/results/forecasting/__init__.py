"""What a result expects of rows that were not measured: bands, and which of them to measure next."""
