"""Decides, from settings and facts alone, who founds, joins, restarts, upgrades or leaves, and in which order."""
