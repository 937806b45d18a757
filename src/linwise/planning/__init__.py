"""Checks and times candidates, ranks them, and reads and writes wisdom."""
