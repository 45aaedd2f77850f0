"""To be removed."""

from contextlib import nullcontext

compile_notice = nullcontext
