"""Phase 3: the student is replayed over a real robot's logs."""

import rma


def main(logs: list[str], run: str = "runs/quickstart", layout: str = "orl") -> None:
    for log in logs:
        print(rma.evaluate_log(run, log, layout), end="\n\n")


if __name__ == "__main__":
    rma.script(main)
