"""A k3s that runs nothing and is ready at once, so that an installer's own cost can be timed."""
