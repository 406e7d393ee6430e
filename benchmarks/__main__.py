"""Run benchmarks, and print their tables as Markdown."""

import argparse
from pathlib import Path

from benchmarks.harness import isolated, machine, run_suite

SUITES = (
    "startup",
    "calls",
    "dense_sift",
    "sift",
    "kmeans",
    "shapes",
    "mixture",
    "clustering",
    "estimators",
    "classify",
    "robustness",
    "segment",
    "cutout",
    "search",
    "verification",
    "retrieval",
    "growth",
    "duplicates",
    "large_library",
    "places",
    "dbow",
    "pairs",
    "learned",
    "large_index",
    "million",
    "scale",
    "interruptions",
)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds scene15/ and the others")
    parser.add_argument("suites", nargs="*", help=f"any of {', '.join(SUITES)}; all by default")
    arguments = parser.parse_args()
    print(machine(), flush=True)
    for suite in arguments.suites or SUITES:
        # Linux counts a parent's memory in its child's peak, so no suite may leave any behind.
        isolated(run_suite, suite, arguments.data)


if __name__ == "__main__":
    main()
