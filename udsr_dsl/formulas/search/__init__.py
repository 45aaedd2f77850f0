"""The search loop, and its islands in other processes or on a cluster."""
