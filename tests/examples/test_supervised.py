import re
import subprocess
import sys
from pathlib import Path

import pytest

from dab_arena import exam

EXAMPLE = Path(__file__).parents[2] / "examples/supervised.py"


@pytest.mark.slow
def test_a_network_learns_from_a_data_set_and_sits_the_exam(tmp_path):
    command = [sys.executable, EXAMPLE, "--positions", "8000", "--epochs", "6"]
    report = subprocess.check_output(command, cwd=tmp_path, encoding="utf-8")
    optimal = float(re.search(r"^all +1,200 +([\d.]+)%", report, re.MULTILINE)[1]) / 100
    assert optimal > exam("easy", size=3).optimal_rate.high
