"""Grids of runs. docs/studies.md describes a study's file."""
