"""Published reference figures and the bundled network."""
