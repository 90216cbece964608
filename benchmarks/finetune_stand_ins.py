"""What a residual gains on simulated stand-ins, by the truth, under commands that it never met."""

from pathlib import Path

import rma
from rma.calibrate.finetune import finetune
from rma.config import FinetuneConfig


def main(
    run: str = "go2",
    out: Path = Path("runs/finetune"),
    stand_ins: tuple[str, ...] = ("stand-in-a", "stand-in-b"),
    seeds: int = 3,
    episodes: int = 64,
) -> None:
    scoring = rma.EvalConfig(episodes=episodes, seed=1000)
    for world in stand_ins:
        tuned = [out / f"{Path(world).stem}-{seed}" for seed in range(seeds)]
        for seed, folder in enumerate(tuned):
            print(finetune(run, folder, stand_in=world, config=FinetuneConfig(seed=seed)))
        for each in (run, *map(str, tuned)):
            score = rma.evaluate_policy(each, "student", world, scoring)
            print(f"{each} in {world}: {score.tracking_error:.3f} m/s, {score.success_rate:.3f} up")


if __name__ == "__main__":
    rma.script(main)
