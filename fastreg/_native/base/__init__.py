"""Vectors, double-double arithmetic, memory, threads, BLAS and tuning."""
