"""Stacks, groups and windows."""
