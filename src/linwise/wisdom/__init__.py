"""Wisdom: what was measured, on what kind of machine, and the files that keep it."""
