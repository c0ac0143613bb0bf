"""Tables, frames and plots of plain data."""
