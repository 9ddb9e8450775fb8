"""Chat templates, tool calls, and getting replies from a model."""
