"""Cells as dots."""

CAPTION = "Each colored dot is a cell, and a gray ring one without a value."
