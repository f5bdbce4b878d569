"""Runs a test's function in a process that has the device of stand_in_device.py."""

import inspect
import subprocess
import sys
from pathlib import Path

import pytest
from torch.utils import backend_registration

_SCRIPT = """
import runpy, sys, stand_in_device
file, name, *arguments = sys.argv[1:]
runpy.run_path(file)[name](stand_in_device, *arguments)
"""


def run_on_stand_in(function, *arguments):
    """Calls `function(stand_in_device, *arguments)` there, with the arguments as text."""
    if not hasattr(backend_registration, "_setup_privateuseone_for_python_backend"):
        pytest.skip("this torch cannot have a device that is written in Python")
    words = [inspect.getfile(function), function.__name__, *map(str, arguments)]
    command = [sys.executable, "-c", _SCRIPT, *words]
    done = subprocess.run(command, cwd=Path(__file__).parent, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
