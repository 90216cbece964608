"""Students on logs: evaluation, co-training, and the gap between simulation and a robot."""
