"""Every phase, small and with many checkpoints, for test_survival.py to kill. It works in `.`.

By default it trains only a teacher of the cart, which starts quickly.
"""

import resource
import signal
import sys
from dataclasses import replace
from pathlib import Path

import rma
from rma.config import PRESETS, RecordConfig
from rma.evaluate.record import record_log
from rma.learn.config import ReplayConfig
from rma.train import checkpoints

SMOKE = PRESETS["smoke"]
CART = Path(__file__).parents[2] / "examples" / "cart.py"
STUDY = """
[teacher]
steps = 2048
ppo = { environments = 16, rollout_steps = 16, minibatches = 2 }
[eval]
episodes = 4
[score]
worlds = ["train"]
policies = ["teacher"]
"""


def main(
    whole: bool = False, largest_file: int = resource.RLIM_INFINITY, period: float = 0
) -> None:
    resource.setrlimit(resource.RLIMIT_FSIZE, (largest_file, largest_file))
    signal.signal(signal.SIGINT, signal.default_int_handler)  # A background job ignores it.
    checkpoints.PERIOD_SECONDS = period
    task = rma.TaskConfig(name="walk" if whole else str(CART))
    teacher = replace(SMOKE.teacher, task=task, method="a-rma", steps=2048, snapshots=3)
    rma.train_teacher("run", teacher)
    if whole:
        rma.train_student("run", replace(SMOKE.student, steps=4096))
        if not Path("walk.rmalog").exists():
            record_log("go2", "walk.rmalog", "nominal", config=RecordConfig(8))
        brief = rma.CotrainConfig(
            steps=2048, replay=ReplayConfig(steps=2000), distil=SMOKE.student.distil
        )
        rma.cotrain("go2", ["walk.rmalog"], "cotrained", config=brief)
        (study := Path("study.toml")).write_text(STUDY)
        sys.exit(bool(rma.run_study(study, out="studies").failed))


if __name__ == "__main__":
    rma.script(main)
