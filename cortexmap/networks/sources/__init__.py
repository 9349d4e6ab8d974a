"""Loaders, one for each kind of NETWORK."""
