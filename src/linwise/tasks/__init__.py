"""The mathematics: one module for each piece, whoever calls it and whoever computes it."""
