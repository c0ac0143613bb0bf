"""Ridge regression: leave-one-out errors, and the dual of a wide problem."""
