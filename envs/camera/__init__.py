"""A depth camera on the trunk. Its faults are rows of the table of factors."""
