"""Build a vocabulary as a YAML file describes it.

python scripts/build_vocabulary.py configs/vocabulary.yaml
"""

import sys

from bovw.app.cli import main

if __name__ == "__main__":
    main(["run", *sys.argv[1:]])
