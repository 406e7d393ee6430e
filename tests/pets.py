"""A small table with three plain groups."""

import csv
import io

import numpy as np

TRUTH = np.arange(60) % 3
NOISE = np.random.default_rng(0).normal(size=(60, 2))
ROWS = [["id", "name", "length", "mass", "coat"]] + [
    [f"{n:03}", f"pet {n}", f"{kind - 1 + a / 15:.2f}", f"{1200 + 900 * kind + 40 * b:.1f}", coat]
    for n, (kind, (a, b), coat) in enumerate(
        zip(TRUTH, NOISE, ["Grey", "red", "tan"] * 20, strict=True)
    )
]


def as_text(rows=ROWS, delimiter=",", mark="."):
    text = io.StringIO()
    csv.writer(text, delimiter=delimiter).writerows(
        [cell.replace(".", mark) for cell in row] for row in rows
    )
    return text.getvalue()
