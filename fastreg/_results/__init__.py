"""Fits, their covariances and their tests."""
