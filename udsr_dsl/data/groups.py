"""A limit on the data that is compiled into the kernels."""

MAX_GROUP_VALUES = 1_000  # groups times per-group params
