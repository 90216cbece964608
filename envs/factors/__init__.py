"""The table of hidden factors.

A row is all there is to a factor: sampling, the teacher's input, the student's read-outs and
sweeps follow from it. A world gives its range. Hooks run in the table's order.
"""

from envs.factors import actuators, body, camera, ground, sensors

_PARTS = (ground, body, actuators, sensors, camera)
FACTORS = {row.name: row for part in _PARTS for row in part.ROWS}
