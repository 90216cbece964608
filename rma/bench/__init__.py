"""How fast training and simulation run. docs/speed.md says what each figure means."""
