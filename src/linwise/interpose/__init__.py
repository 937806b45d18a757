"""Routes an unmodified program's calls through a planner, or measures them."""
