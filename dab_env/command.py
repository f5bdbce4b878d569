"""The released names of what is now in app/commands/. Nothing in the project imports this."""

from dab_app.commands.exit_status import BROKEN_PIPE, INTERRUPTED, USAGE_ERROR, run_command
from dab_app.commands.flags import parse_flags

__all__ = ["BROKEN_PIPE", "INTERRUPTED", "USAGE_ERROR", "parse_flags", "run_command"]
