"""Tables of derived terms."""
