"""Commands that chain the others: the quick start, the report of a run, and trials on a robot."""
