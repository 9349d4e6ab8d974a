"""Training on a class-per-folder image set."""
