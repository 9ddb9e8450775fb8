"""Prefix packing, scoring and sampling, on token ids alone."""
