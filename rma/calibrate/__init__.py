"""From logs to a better simulator and a better policy."""
