"""One timed fit of superkmeans, in a Python for which it has a wheel. It needs no bovw."""

import json
import sys
import time
from pathlib import Path

import numpy as np
from superkmeans import SuperKMeans


def main(folder: Path, count: int, options: str) -> None:
    rows, settings = np.load(folder / "rows.npy"), json.loads(options)
    SuperKMeans(2, rows.shape[1]).train(rows[:2000])  # starts its threads
    start = time.perf_counter()
    centres = SuperKMeans(count, rows.shape[1], **settings).train(rows)
    print(time.perf_counter() - start)
    np.save(folder / "centres.npy", centres)


if __name__ == "__main__":
    main(Path(sys.argv[1]), int(sys.argv[2]), sys.argv[3])
