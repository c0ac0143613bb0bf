"""The user's columns, a basis, and passes over the rows."""
