"""Takes a call to its ready callable. It never knows how that was chosen."""
