"""Reviewing and correcting labels. Only `layers`, `editors`, `panel` and `window` need napari."""
