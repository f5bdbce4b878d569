"""`python -m dab_app` is `dab`."""

import sys

from dab_app.cli import main

if __name__ == "__main__":
    sys.exit(main())
