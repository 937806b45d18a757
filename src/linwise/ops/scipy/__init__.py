"""The signatures of scipy.linalg."""
