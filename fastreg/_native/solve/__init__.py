"""From sums to a solution."""
