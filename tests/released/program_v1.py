"""A user's program, written against the first release. Never edit it to make it pass."""

import json
import subprocess
import sys
from dataclasses import replace

import rma


def command(*words):
    done = subprocess.run([sys.executable, "-m", "rma", *words, "--json"], capture_output=True)
    assert done.returncode == 0, done.stderr.decode()
    return json.loads(done.stdout)


def main():
    """In a copy of the folder v1."""
    stored = rma.load_run("run")
    trained = rma.train_teacher("run", replace(stored.teacher, steps=32))
    assert (trained.steps, trained.resumed_from_step) == (32, 16)
    assert rma.train_student("run", stored.student, name="later").steps == 16
    few = rma.EvalConfig(episodes=2, seed=1)
    score = rma.evaluate_policy("run:later", policy="student", world="world.toml", config=few)
    assert score.ranges["friction"] == (0.5, 1.0) and 0 <= score.success_rate <= 1
    assert "vx" in score.readouts
    on_log = rma.evaluate_log("run:later", "walk.rmalog", trace="trace.csv")
    assert on_log.simulated and on_log.trace == "trace.csv"

    flags = ["--out", "run", "--config", "run/config.toml", "--steps", "32"]
    assert command("teacher", *flags)["resumed_from_step"] == 32
    inspected = command("logs", "inspect", "log.csv", "--layout", "layout.toml")
    assert inspected["samples"] == 20 and round(inspected["rate_hz"]) == 100
    try:
        rma.load_run("nowhere")
    except rma.InputError as error:
        assert "nowhere" in str(error)
    else:
        raise AssertionError("a run that is not there was opened")


if __name__ == "__main__":
    main()
