"""Tables and plots of plain data."""
