"""The V1 battery."""
