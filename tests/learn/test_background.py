"""Two programs at once give what they give in turn."""

import threading

import jax
import pytest

from rma.learn.background import side_by_side


def test_both_run_at_once_and_at_the_callers_precision():
    meeting = threading.Barrier(2, timeout=30)

    def meet(name):
        meeting.wait()
        return name, jax.config.values["jax_default_matmul_precision"]

    with jax.default_matmul_precision("highest"):
        results = side_by_side(lambda: meet("first"), lambda: meet("second"))
    assert results == (("first", "highest"), ("second", "highest"))


def test_an_error_in_the_background_reaches_the_caller():
    with pytest.raises(ZeroDivisionError):
        side_by_side(lambda: 1, lambda: 1 / 0)
