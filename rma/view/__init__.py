"""Watching a run walk: in a browser, or in a video."""
