"""What the learners take from brax, whose import prints that Warp is not installed."""

import contextlib
import io

with contextlib.redirect_stdout(io.StringIO()):
    from brax.training.acme import running_statistics
    from brax.training.acme.running_statistics import RunningStatisticsState as Statistics
    from brax.training.distribution import NormalDistribution

__all__ = ["NormalDistribution", "Statistics", "running_statistics"]
