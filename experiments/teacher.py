"""Phase 1: PPO trains an encoder and a policy that know the true friction, payload and pushes."""

import rma


def main(
    run: str = "runs/quickstart",
    engine: rma.EngineName = "auto",
    seed: int = 0,
    steps: int = rma.TeacherConfig.steps,
) -> None:
    config = rma.TeacherConfig(world="train", latent_dim=8, steps=steps, seed=seed, engine=engine)
    print(rma.train_teacher(run, config))


if __name__ == "__main__":
    rma.script(main)
