"""Run folders: their settings, provenance, checkpoints and curves."""
