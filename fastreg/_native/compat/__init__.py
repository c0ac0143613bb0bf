"""The compiled halves of the drop-ins."""
