"""The commands that need no bundle, and so no torch."""
