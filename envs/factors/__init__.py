"""The table of hidden factors.

A row is all there is to a factor: sampling, the teacher's input, the student's read-outs and
sweeps follow from it. A world gives its range. Hooks run in the table's order.
"""

from envs.factors import actuators, body, ground, sensors

FACTORS = {row.name: row for part in (ground, body, actuators, sensors) for row in part.ROWS}
