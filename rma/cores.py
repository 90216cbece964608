"""How much of the CPU this process may use."""

import os
import sys


def usable_cores() -> int:
    """Under `taskset` or Slurm, a process has fewer than the machine."""
    return len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1
