"""Types, options, warnings, stored state and BLAS calls."""
