"""Policy-gradient kernels."""
