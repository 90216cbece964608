"""Phase 3: the student is replayed over a real robot's logs."""

import rma


def main(logs: list[str], run: str = "runs/quickstart", layout: str | None = None) -> None:
    print(rma.compare_on_logs([run], logs, layout))


if __name__ == "__main__":
    rma.script(main)
