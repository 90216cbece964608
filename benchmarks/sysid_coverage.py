"""Does identification find known parameters, and do its 90% intervals cover them?

Each simulated robot has its own, and plays our chirp at a step ten times finer than the replay's.
"""

import tempfile
from collections.abc import Callable
from pathlib import Path

import numpy as np

import rma
from rma.calibrate.excite import write_chirp
from rma.calibrate.sysid import identify_robot

PARTS = ("hip", "thigh", "calf")
RANGES = {"armature": (0.01, 0.04), "damping": (0.15, 0.8), "joint_friction": (0.15, 1.0)}


def main(robots: int = 20, seed: int = 0) -> None:
    random, errors, covered = np.random.default_rng(seed), [], []
    for _ in range(robots):
        truth = {
            f"{n}_{part}": random.uniform(*ends) for n, ends in RANGES.items() for part in PARTS
        }
        truth |= {
            "motor_strength": random.uniform(0.7, 1.2),
            "delay": 5e-4 * random.integers(2, 60),
        }
        found = identified(truth)
        errors.append([abs(found[name].value - value) for name, value in truth.items()])
        errors[-1][:-1] = np.divide(errors[-1], [*truth.values()])[:-1]
        covered.append(
            [found[n].interval[0] <= v <= found[n].interval[1] for n, v in truth.items()]
        )
        print(f"robot {len(errors)}: off by {max(errors[-1]):.1%} at most", flush=True)
    print("parameter, median error, largest error (a share; seconds for the delay), covered")
    columns = np.median(errors, axis=0), np.max(errors, axis=0), np.mean(covered, axis=0)
    for name, median, largest, share in zip(truth, *columns, strict=True):
        print(f"{name:22}{median:8.4f}{largest:8.4f}{share:6.2f}")
    print(f"SIMULATED: {np.sum(covered)} of {np.size(covered)} intervals cover the truth")


def identified(truth: dict[str, float]) -> dict:
    def line(factor: str, setting: Callable[[float], float]) -> str:
        parts = (f"{part} = {setting(truth[factor + '_' + part])}" for part in PARTS)
        return f"{factor} = {{ {', '.join(parts)} }}"

    # A world scales the Go2's own armature and damping, and adds to its own friction.
    lines = [
        "physics_dt = 0.0005\n[factors]",
        line("armature", lambda value: value / 0.01),
        line("damping", lambda value: value / 0.1),
        line("joint_friction", lambda value: value - 0.2),
        *(f"{name} = {truth[name]}" for name in ("motor_strength", "delay")),
    ]
    with tempfile.TemporaryDirectory() as name:
        (world := Path(name, "hidden.toml")).write_text("\n".join(lines))
        log = write_chirp(Path(name, "chirp.rmalog"), stand_in=world).file
        return identify_robot([log], Path(name, "found.toml")).parameters


if __name__ == "__main__":
    rma.script(main)
