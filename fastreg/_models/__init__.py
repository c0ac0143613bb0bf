"""A thin function for each model."""
