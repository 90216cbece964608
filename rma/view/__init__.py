"""Watching a run: in a browser, or in a video."""
