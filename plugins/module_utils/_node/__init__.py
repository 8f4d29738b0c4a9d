"""Code that runs on nodes: the standard library of Python 3.9 only."""
