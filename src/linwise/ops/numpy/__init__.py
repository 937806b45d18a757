"""The signatures of NumPy."""
