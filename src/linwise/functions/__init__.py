"""Autotuning for users' own functions."""
