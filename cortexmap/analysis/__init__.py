"""The batteries, comparison, and the papers' experiments."""
