"""Fixed effects."""
