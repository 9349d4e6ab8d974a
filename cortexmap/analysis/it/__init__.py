"""The IT battery."""
