"""Real signals at random moments, by the script that does it hundreds of times."""

import subprocess
import sys
from pathlib import Path

import pytest

KILLS = Path(__file__).parents[2] / "benchmarks" / "kills.py"


@pytest.mark.skipif(sys.platform == "win32", reason="the script forks")
@pytest.mark.parametrize("name", ["KILL", "TERM", "INT"])
def test_a_signal_loses_no_band_and_the_capture_resumes(name):
    ran = subprocess.run([sys.executable, KILLS, "3", name], capture_output=True, text=True, timeout=200)
    assert ran.returncode == 0 and "All 3 resumed" in ran.stdout, ran.stderr
