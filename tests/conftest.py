import inspect
import os
import re
import signal

import pytest

# A shell's background job inherits "ignore Ctrl-C", and would pass it on to what is tested.
signal.signal(signal.SIGINT, signal.default_int_handler)

# The workers fill the cores already, and torch's and NumPy's own threads spin while they wait.
os.environ.setdefault("OMP_NUM_THREADS", "1")

NEEDS_POSIX = re.compile(r"shell_engine|\bsh\b|send_signal|assert_all_gone|openpty|mkfifo|/dev/")


def pytest_runtest_setup(item):
    if os.name == "nt" and NEEDS_POSIX.search(inspect.getsource(item.function)):
        pytest.skip("it needs a POSIX shell, terminal or signal")
