"""Run benchmarks, and print their tables as Markdown."""

import argparse
import importlib
from pathlib import Path

from benchmarks.harness import machine, print_table

SUITES = ("startup", "dense_sift", "kmeans", "shapes", "mixture", "clustering", "estimators")
SUITES += ("classify", "segment", "search", "large_index", "scale", "interruptions")


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds scene15/ and the others")
    parser.add_argument("suites", nargs="*", help=f"any of {', '.join(SUITES)}; all by default")
    arguments = parser.parse_args()
    print(machine())
    for suite in arguments.suites or SUITES:
        for title, rows in importlib.import_module(f"benchmarks.{suite}").run(arguments.data):
            print_table(title, rows)


if __name__ == "__main__":
    main()
