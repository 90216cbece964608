"""Can a student weigh a load from the simulated logs of other policies, at other gains?

It has never seen their gaits. Each policy's unloaded walk is the tare for its loaded ones.
"""

from dataclasses import replace
from pathlib import Path

import rma
from rma.config import RecordConfig
from rma.evaluate.record import record_log
from rma.report.tables import Table, figure

OTHERS = {20: 1.8, 55: 2.8}
"""Each kp, and the frequency of its trot."""
LOADS = (0, 4, 8)
COVERED = ("vx", "vy", "payload", "push_x", "push_y", "friction")


def main(run: str = "go2", out: Path = Path("runs/payload")) -> None:
    out.mkdir(parents=True, exist_ok=True)
    worlds = {name: out / f"{name}.toml" for name in ("any", *LOADS)}
    for name, (low, high) in zip(worlds, [(0, 8), *((kg, kg) for kg in LOADS)], strict=True):
        worlds[name].write_text(f"[factors]\npayload = {{ range = [{low}, {high}] }}\n")

    rows = []
    for kp, hertz in OTHERS.items():
        base = rma.TeacherConfig(world=str(worlds["any"]), init_from="go2", steps=500_000)
        task = replace(base.task, gait_hz=hertz)
        ppo = replace(base.ppo, curriculum_steps=0)
        other = replace(base, overrides=rma.RobotOverrides(kp=kp), task=task, ppo=ppo)
        rma.train_teacher(out / f"kp{kp}", other)
        logs = {kg: out / f"kp{kp}-{kg}kg.rmalog" for kg in LOADS}
        for kg, log in logs.items():
            if not log.exists():
                record_log(out / f"kp{kp}", log, worlds[kg], "teacher", RecordConfig(seed=kp + kg))
            result = rma.evaluate_log(run, log, tare=logs[0])
            tared = result.readouts["payload"].mean
            untared = tared + (result.tare or 0)
            cells = [untared, tared, result.rmse["vx"], *map(result.coverage.get, COVERED)]
            rows.append([str(kp), str(kg), *map(figure, cells)])
    header = ["kp", "load, kg", "read", "tared", "vx RMSE", *(f"{n} covered" for n in COVERED)]
    print(Table(f"{run} on SIMULATED logs of other gaits", header, rows))


if __name__ == "__main__":
    rma.script(main)
