"""Shipped experiments, each a short difference from `base`."""
