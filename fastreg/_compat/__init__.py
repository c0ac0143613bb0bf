"""The drop-ins for NumPy and scikit-learn."""
