"""`make gpu-check`: time both MJX back ends beside the peer, train briefly, and score.

Each part is a process with a time limit, and its figures are written as soon as it ends.
"""

import json
import os
import re
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import rma
from envs.errors import InputError
from rma.files import exclusive, write_json, write_text
from rma.terminal import say

HERE = Path(__file__).parent
PAGE = HERE.parent / "docs" / "results.md"
BLOCK = re.compile(r"(?<=<!-- gpu-check -->\n).*?(?=<!-- end of gpu-check -->)", re.DOTALL)
SMOKE_PATIENCE = 10
"""The smoke check's time limits are so many times longer, as it may have one busy core."""

Figures = dict[str, Any]


class Part(NamedTuple):
    title: str
    job: str
    engine: str = "auto"
    on_new_run: bool = False
    """Otherwise it uses the shipped Go2, or no run at all."""

    @property
    def name(self) -> str:
        return f"{self.job}-{self.engine}" + "-new" * self.on_new_run


class Stage(NamedTuple):
    """Its parts run at once."""

    deadline: float
    """In seconds from the start of the check, so a quick stage leaves its time to the next."""
    parts: tuple[Part, ...]


DEVICE = Part("The device", "device")
SPEEDS = (
    Part("Our task, JAX back end", "task", "mjx"),
    Part("Peer, JAX back end", "peer", "mjx"),
    Part("Our task, Warp back end", "task", "warp"),
    Part("Peer, Warp back end", "peer", "warp"),
)
TEACHER = Part("Training a teacher, JAX back end", "teacher", "mjx", on_new_run=True)
STUDENT = Part("Training a student, JAX back end", "student", "mjx", on_new_run=True)
SCORES = (
    Part("The shipped student in C MuJoCo", "score", "mujoco"),
    Part("The shipped student, JAX back end", "score", "mjx"),
    Part("The shipped student, Warp back end", "score", "warp"),
    Part("The new student in C MuJoCo", "score", "mujoco", on_new_run=True),
)
STAGES = (Stage(170, SPEEDS), Stage(305, (TEACHER,)), Stage(395, (STUDENT,)), Stage(470, SCORES))


def main(smoke: bool = False, out: Path = Path("runs/gpu-check")) -> None:
    """Check a GPU in under 8 minutes, and write its figures into docs/results.md.

    Args:
        smoke: Try the check itself at a tiny size, on any device. The docs are left alone.
        out: The folder for the figures and for each part's log.
    """
    began = time.monotonic()
    patience = SMOKE_PATIENCE if smoke else 1
    out.mkdir(parents=True, exist_ok=True)
    with exclusive(out), tempfile.TemporaryDirectory() as scratch:

        def start(part: Part) -> subprocess.Popen[bytes]:
            return _start(part, Path(scratch), out, smoke)

        def run(parts: tuple[Part, ...], deadline: float) -> Iterator[tuple[Part, Figures]]:
            # A laptop has not the memory to compile several at once.
            for group in [(part,) for part in parts] if smoke else [parts]:
                yield from run_parts(group, start, began + patience * deadline, Path(scratch), out)

        ((_, device),) = run((DEVICE,), deadline=60)
        if "failed" in device:
            raise InputError(f"JAX did not start: {device['failed']}")
        if device["device"] == "cpu" and not smoke:
            raise InputError(
                "JAX sees no GPU; install the extra cuda, or try the check itself with "
                "make gpu-check SCALE=smoke"
            )

        results = {"smoke": smoke, "device": device}
        for stage in STAGES:
            for part, figures in run(stage.parts, stage.deadline):
                results[part.name] = figures
                results["seconds"] = time.monotonic() - began
                say(f"{results['seconds']:4.0f} s  {part.title}: {figures.get('failed', 'done')}")
                write_results(results, out)

    print(markdown(results))
    if any("failed" in results[part.name] for stage in STAGES for part in stage.parts):
        raise SystemExit(f"Some parts failed. Their logs are in {out}.")


def run_parts(
    parts: tuple[Part, ...],
    start: Callable[[Part], subprocess.Popen[bytes]],
    deadline: float,
    scratch: Path,
    logs: Path,
) -> Iterator[tuple[Part, Figures]]:
    """Each part's figures, or why it `failed`, in the order in which they end."""
    running = {}
    try:
        for part in parts:
            running[part] = start(part)
        while running:
            time.sleep(0.1)
            for part, process in list(running.items()):
                late = process.poll() is None and time.monotonic() > deadline
                if late:
                    process.kill()
                    process.wait()
                if process.returncode is None:
                    continue
                del running[part]
                file = scratch / f"{part.name}.json"
                if file.exists():  # A library may still crash as the process exits.
                    yield part, json.loads(file.read_text("utf-8"))
                elif late or process.returncode == -signal.SIGALRM:
                    yield part, {"failed": "it ran out of time"}
                else:
                    lines = (logs / f"{part.name}.log").read_text("utf-8", "replace").splitlines()
                    yield part, {"failed": _reason(lines, process.returncode)}
    finally:
        for process in running.values():
            process.kill()
            process.wait()


def _reason(log: list[str], status: int) -> str:
    """Our own message, or else the exception, which JAX may follow with lines of advice."""
    errors = [line for line in log if re.match(r"rma: |[\w.]+Error\b", line)]
    return errors[-1].removeprefix("rma: ")[:200] if errors else f"it ended with status {status}"


def _start(part: Part, scratch: Path, logs: Path, smoke: bool) -> subprocess.Popen[bytes]:
    command = [sys.executable, str(HERE / "gpu_parts.py"), "--job", part.job]
    command += ["--engine", part.engine, "--out", str(scratch / f"{part.name}.json")]
    command += ["--run", str(scratch / "run")] * part.on_new_run + ["--smoke"] * smoke
    environment = os.environ | {
        "XLA_PYTHON_CLIENT_PREALLOCATE": "false",  # The parts of a stage share the GPU.
        "CUDA_VISIBLE_DEVICES": os.environ.get("CUDA_VISIBLE_DEVICES", "0").split(",")[0],
    }
    with (logs / f"{part.name}.log").open("wb") as log:
        return subprocess.Popen(command, env=environment, stdout=log, stderr=log)


def write_results(results: Figures, out: Path, page: Path = PAGE) -> None:
    text = markdown(results)
    write_json(out / "results.json", results)
    write_text(out / "results.md", text)
    if not results["smoke"]:
        write_text(page, BLOCK.sub(lambda _: f"\n{text}\n", page.read_text("utf-8")))


def markdown(results: Figures) -> str:
    device = results["device"]
    lines = []
    if results["smoke"]:
        lines += ["**SMOKE: a trial of the check itself. These figures mean nothing.**", ""]
    lines += [
        f"Measured on {device['device']} with {device['cores']} CPU cores, JAX "
        f"{device['versions']['jax']} and MuJoCo {device['versions']['mujoco']}, on "
        f"{device['started'][:10]}. The check took {results['seconds']:.0f} s.",
        "",
    ]
    speed = {
        "Environments": "{environments:,}",
        "Control steps per second": "{steps_per_s:,.0f}",
        "Start-up, s": "{start_seconds:.0f}",
    }
    lines += _table("Workload", (*SPEEDS, TEACHER, STUDENT), speed, results)
    for task, peer in (SPEEDS[:2], SPEEDS[2:]):
        ours, theirs = (results.get(part.name, {}).get("steps_per_s") for part in (task, peer))
        if ours and theirs:
            lines += [f"{task.title}: {ours / theirs:.2f} times as fast as the peer.", ""]
    if results.get(STUDENT.name, {}).get("of_shipped_teacher"):
        lines += ["The new teacher failed, so the new student is of the shipped teacher.", ""]
    score = {
        "Episodes": "{episodes:,}",
        "Success": "{success_rate:.2f}",
        "Error, m/s": "{tracking_error:.3f}",
        "Diverged": "{diverged}",
    }
    lines += _table("Policy in `test`", SCORES, score, results)
    return "\n".join(lines)


def _table(
    title: str, parts: tuple[Part, ...], columns: dict[str, str], results: Figures
) -> list[str]:
    """`columns` are titles, with the formats of their cells."""
    rows = [[title, *columns], ["---"] * (len(columns) + 1)]
    for part in parts:
        figures = results.get(part.name, {})
        cells = [part.title]
        for template in columns.values():
            known = figures.get(re.split("[{:}]", template)[1]) is not None
            cells.append(template.format(**figures) if known else "not measured")
        rows.append(cells)
    return [f"| {' | '.join(row)} |" for row in rows] + [""]


if __name__ == "__main__":
    rma.script(main)
