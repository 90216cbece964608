"""Merge the rows that a study has so far into the reference beside its file, and the manual."""

import rma


def main(study: str, scale: str = "cpu") -> None:
    print(rma.publish_results(study, scale, docs="docs"))


if __name__ == "__main__":
    rma.script(main)
