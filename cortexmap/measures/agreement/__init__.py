"""How well two maps of one place agree, and how well unrelated ones would."""
