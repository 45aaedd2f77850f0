"""The search for a law that changes along an input, where the library has `step`, `sign`, `min` or `max`."""
