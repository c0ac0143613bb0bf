"""The search for knots."""
