"""Networks from every source, behind one call."""

from .loading import describe_network, load_network

__all__ = ["describe_network", "load_network"]
