"""`python -m dab_train`, and `torchrun -m dab_train`, are `dab train`."""

import sys

from dab_app.cli import main

if __name__ == "__main__":
    sys.exit(main(["train", *sys.argv[1:]]))
