"""A run that the first release co-trained keeps its odometer. v1_cotrained/ is never rewritten."""

import shutil
from pathlib import Path

import pytest

import rma

HERE = Path(__file__).parent


def test_it_reads_the_stored_log_as_it_did():
    shutil.copytree(HERE / "v1_cotrained" / "run", "run")
    result = rma.evaluate_log("run", HERE / "v1" / "walk.rmalog")
    errors = [result.rmse[name] for name in ("vx", "vy", "payload", "friction")]
    assert errors == pytest.approx([0.46124, 0.43200, 5.99441, 0.40818], abs=1e-4)
    assert result.cotrained_on_it and result.readouts["vx"].interval is None
