"""The walk as a pace: the two legs of each side swing together.

rma teacher --out runs/pace --task examples/pace.py
"""

import rma

# Each leg's place in the cycle, for FR, FL, RR and RL.
TASK = rma.Walk(gait=rma.Gait(offsets=(0.0, 0.5, 0.0, 0.5)))
