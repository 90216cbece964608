"""Where logs meet the student and the simulator."""
