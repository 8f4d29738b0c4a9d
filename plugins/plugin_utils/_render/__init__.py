"""A node's files: their content, what a change in them means, and how they are shown."""
