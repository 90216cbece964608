"""Train a Go2 on this CPU with UniLab and with rma, one after the other: make bench-unilab.

UniLab trains its flat task at its defaults. rma trains its default teacher on that task's commands,
for ever larger budgets, until it tracks as well. Every command is timed from its start to its end,
and rma's start with nothing compiled. Keep the machine quiet, as UniLab's threads spin.
"""

import csv
import json
import os
import re
import subprocess
import sys
import tempfile
import time
import venv
from dataclasses import dataclass
from pathlib import Path

import rma

# UniLab 1.5.2 does not run with a later rsl_rl.
PACKAGES = ("torch==2.13.0", "unilab[mujoco]==1.5.2", "rsl-rl-lib==5.0.1")
TRAIN = "--algo ppo --task go2_joystick_flat --sim mujoco training.no_play=true"
OFFLINE = {"HF_HUB_OFFLINE": "1", "WANDB_MODE": "disabled"}
TETRAHEDRON = "v 0 0 0\nv .01 0 0\nv 0 .01 0\nv 0 0 .01\nf 1 3 2\nf 1 2 4\nf 1 4 3\nf 2 3 4\n"
EPISODES = 256
BUDGETS = (250_000, 500_000, 750_000, 1_000_000, 1_500_000, 2_000_000, 3_000_000)
# UniLab's task: level ground, and gains within 10%. It commands -0.6 to 1 m/s forward. Our
# commands are symmetric, so ours must also walk backwards at 1 m/s.
WORLD = "[factors]\nkp = [0.9, 1.1]\nkd = [0.9, 1.1]\n"
COMMANDS = "--task.max-command 1.0 0.4 0.8 --task.standing-share 0 --task.command-redraw 0"


@dataclass(frozen=True)
class Result:
    name: str
    steps: int
    steps_per_second: float
    seconds: float
    tracking_error: float

    def __str__(self) -> str:
        return (
            f"{self.name:<7} {self.steps:>9,} steps at {self.steps_per_second:>6,.0f} a second, "
            f"{self.seconds:4.0f} s in all, tracking error {self.tracking_error:.3f} m/s"
        )


def install_unilab(folder: Path) -> Path:
    """Into a venv of its own, as it needs another MuJoCo. Gives the package's folder."""
    if not (folder / "bin/pip").exists():
        venv.create(folder, with_pip=True)
    subprocess.run([folder / "bin/pip", "install", "--quiet", *PACKAGES], check=True)
    (package,) = folder.glob("lib/python*/site-packages/unilab")

    # Its meshes are only for looks, and it would download them.
    robot = package / "assets/robots/go2"
    (robot / "assets").mkdir(exist_ok=True)
    for mesh in re.findall(r'<mesh file="([^"]+)"', (robot / "go2.xml").read_text()):
        for place in (robot / mesh, robot / "assets" / mesh):
            if not place.exists():
                place.write_text(TETRAHEDRON)
    return package


def timed(command: list[str | Path], folder: Path, settings: dict[str, str]) -> tuple[float, str]:
    """The seconds that it takes in this folder, and what it prints."""
    began = time.monotonic()
    done = subprocess.run(
        command, cwd=folder, env=os.environ | settings, capture_output=True, text=True, check=False
    )
    if done.returncode:
        sys.exit(f"{done.stdout[-2000:]}{done.stderr[-2000:]}{command[0]} failed")
    return time.monotonic() - began, done.stdout


def train_unilab(installed: Path, scratch: Path, seed: int, iterations: int | None) -> Result:
    (scratch / "src").mkdir()
    (scratch / "src/unilab").symlink_to(install_unilab(installed))  # Its configs look there.
    flags = [*TRAIN.split(), f"algo.seed={seed}"]
    if iterations:
        flags.append(f"algo.max_iterations={iterations}")
    seconds, _ = timed([installed / "bin/train", *flags], scratch, OFFLINE)

    (summary_file,) = scratch.glob("logs/**/run_summary.json")
    summary = json.loads(summary_file.read_text())
    scorer = Path(__file__).resolve().with_name("unilab_score.py")
    score = [installed / "bin/python", scorer, summary["last_checkpoint"], str(EPISODES)]
    _, printed = timed(score, scratch, OFFLINE)
    speed = summary["training_throughput_env_steps_per_sec"]
    return Result("UniLab", summary["total_env_steps"], speed, seconds, float(printed.split()[-1]))


def train_rma(scratch: Path, seed: int, steps: int) -> Result:
    (scratch / "flat.toml").write_text(WORLD)
    run = scratch / f"rma-{steps}"
    flags = f"--engine mujoco --world flat.toml --seed {seed} --steps {steps} {COMMANDS}".split()
    command: list[str | Path] = [sys.executable, "-m", "rma", "teacher", "--out", run, *flags]
    seconds, _ = timed(command, scratch, {"JAX_ENABLE_COMPILATION_CACHE": "false"})

    with (run / "teacher/metrics.csv").open() as file:
        first, *_, last = csv.DictReader(file)  # The first update includes compiling.
    timed_steps, timed_seconds = (float(last[k]) - float(first[k]) for k in ("steps", "seconds"))
    config = rma.EvalConfig(episodes=EPISODES, engine="mujoco")
    error = rma.evaluate_policy(run, "teacher", None, config).tracking_error
    return Result("rma", int(float(last["steps"])), timed_steps / timed_seconds, seconds, error)


def main(
    installed: Path = Path("runs/unilab"), seed: int = 1, iterations: int | None = None
) -> None:
    """Compare the two.

    Args:
        installed: The folder of UniLab's venv, which takes several GB.
        seed: Of both trainers.
        iterations: Cuts UniLab's training short, to try the script.
    """
    with tempfile.TemporaryDirectory() as scratch:
        theirs = train_unilab(installed.resolve(), Path(scratch), seed, iterations)
        print(theirs, flush=True)
        for steps in BUDGETS:
            ours = train_rma(Path(scratch), seed, steps)
            print(ours, flush=True)
            if ours.tracking_error <= theirs.tracking_error:
                break

    print(f"steps a second, rma / UniLab: {ours.steps_per_second / theirs.steps_per_second:.1f}")
    if ours.tracking_error <= theirs.tracking_error:
        print(f"time to UniLab's error, rma / UniLab: {ours.seconds / theirs.seconds:.2f}")
    else:
        print("rma did not reach UniLab's error")


if __name__ == "__main__":
    rma.script(main)
