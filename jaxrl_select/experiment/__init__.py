"""A config's stages in order: prepare, train, export, evaluate, report."""
