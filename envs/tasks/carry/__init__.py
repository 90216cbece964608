"""The task `carry`: an arm picks up a box of unknown mass, and holds it at a commanded place."""
