"""`python -m dab_train`, and `torchrun -m dab_train`."""

import sys

from dab_env.command import run_command
from dab_train.cli import main

if __name__ == "__main__":
    sys.exit(run_command("dab train", lambda: main(sys.argv[1:])))
