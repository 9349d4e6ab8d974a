"""Maps set against models, animals and each other."""
