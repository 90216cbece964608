"""Episodes in simulation, and the scores that follow from them."""
