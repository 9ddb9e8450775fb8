"""SelectBench."""
