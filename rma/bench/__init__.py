"""How fast training and simulation run. docs/results.md says what each figure means."""
