"""Teacher, student and no-adapt meet the same simulated episodes, and one page reports it all."""

import rma


def main(
    run: str = "runs/quickstart",
    engine: rma.EngineName = "auto",
    seed: int = 0,
    episodes: int = rma.EvalConfig.episodes,
) -> None:
    config = rma.EvalConfig(episodes=episodes, seed=seed, engine=engine)
    print(rma.write_report(run, log="public", config=config))


if __name__ == "__main__":
    rma.script(main)
