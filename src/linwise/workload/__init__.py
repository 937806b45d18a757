"""Workloads: the problems that a program meets, and tuning or auditing them in bulk."""
