"""The parts of `derivation`: algebra on laws, and a hole's grammar as that algebra sees it."""
