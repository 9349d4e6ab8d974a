"""Pure functions that measure a map, whatever its source."""
