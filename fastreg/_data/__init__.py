"""The user's arrays, frames, keys and labels."""
