"""Folders of predictions, their scores, and comparisons of methods."""
