"""`einsum` as an order of pairwise contractions, over any backend's matrix products."""
