---
# For ansible-test: the oldest Python that a node may have.
modules:
  python_requires: ">=3.9"
