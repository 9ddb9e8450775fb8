"""Statistics, evaluators and the report."""
