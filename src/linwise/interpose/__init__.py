"""`linwise run`: routes an unmodified program's calls through the planner, or measures them."""
