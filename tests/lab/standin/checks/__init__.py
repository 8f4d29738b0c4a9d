"""The stand-in on real machines, installed without the collection. See docs/stand-in.md."""
