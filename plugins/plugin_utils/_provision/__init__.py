"""Observe, plan, apply: the engine that every provider shares."""
