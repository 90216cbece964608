"""Can a student weigh a load from the simulated logs of other policies, at other gains?

It is co-trained, without labels, on one walk of each policy and load, and tested on another.
"""

from dataclasses import replace
from pathlib import Path

import rma
from rma.config import RecordConfig
from rma.evaluate.record import record_log

OTHERS = {20: 1.8, 55: 2.8}
"""Each kp, and the frequency of its trot."""
LOADS = (0, 4, 8)


def main(run: str = "go2", out: Path = Path("runs/payload")) -> None:
    out.mkdir(parents=True, exist_ok=True)
    worlds = {name: out / f"{name}.toml" for name in ("any", *LOADS)}
    for name, (low, high) in zip(worlds, [(0, 8), *((kg, kg) for kg in LOADS)], strict=True):
        worlds[name].write_text(f"[factors]\npayload = {{ range = [{low}, {high}] }}\n")

    logs: list[list[Path]] = [[], []]
    for kp, hertz in OTHERS.items():
        base = rma.TeacherConfig(world=str(worlds["any"]), init_from=run, steps=500_000)
        task, ppo = replace(base.task, gait_hz=hertz), replace(base.ppo, curriculum_steps=0)
        other = replace(base, overrides=rma.RobotOverrides(kp=kp), task=task, ppo=ppo)
        rma.train_teacher(out / f"kp{kp}", other)
        for kg in LOADS:
            for held_out in (0, 1):
                logs[held_out].append(log := out / f"kp{kp}-{kg}kg-{held_out}.rmalog")
                if not log.exists():
                    config = RecordConfig(seed=100 * held_out + kp + kg)
                    record_log(out / f"kp{kp}", log, worlds[kg], "teacher", config)

    # Heavy replays fall more often, so the range has to reach well past the loads.
    replay = replace(rma.CotrainConfig().replay, payload=(-1.5, 14))
    cotraining = rma.CotrainConfig(labels=False, replay=replay)
    rma.cotrain(run, logs[0], out / "cotrained", config=cotraining)
    print(rma.compare_on_logs([run, out / "cotrained"], [*logs[0], *logs[1]]))


if __name__ == "__main__":
    rma.script(main)
