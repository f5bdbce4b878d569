"""`dab train`. It lives in dab_train, so that torchrun can start it too."""

from dab_train.cli import main

__all__ = ["main"]
