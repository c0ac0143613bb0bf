"""What a model's columns are."""
