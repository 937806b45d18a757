"""Decides what serves each problem."""
