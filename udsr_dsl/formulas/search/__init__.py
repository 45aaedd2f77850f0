"""The search loop, and its islands in threads or on a cluster."""
