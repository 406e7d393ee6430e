"""Segment photos as a YAML file describes it.

python scripts/segment.py configs/segment.yaml
"""

import sys

from bovw.app.cli import main

if __name__ == "__main__":
    main(["run", *sys.argv[1:]])
