"""A solution at new rows."""
