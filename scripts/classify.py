"""Train, evaluate or apply a classifier as a YAML file describes it.

python scripts/classify.py configs/classify.yaml
"""

import sys

from bovw.app.cli import main

if __name__ == "__main__":
    main(["run", *sys.argv[1:]])
