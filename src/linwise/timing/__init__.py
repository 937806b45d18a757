"""Checks and times candidates, here or in a worker process."""
