"""The decoder as pure functions, and its Hugging Face files."""
