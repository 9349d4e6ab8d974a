"""Labels: names and text that place a file in a series, and travel in each record's source."""

CLOCKS = ("step", "epoch")
"""The labels that a series can run along, the preferred one first."""
OF_A_RUN = (*CLOCKS, "seed")
"""These tell the members of one condition apart. Any other label names the condition."""
