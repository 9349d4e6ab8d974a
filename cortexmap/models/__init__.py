"""The classical models of map formation."""
