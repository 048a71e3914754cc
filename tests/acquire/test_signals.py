"""Real signals at random moments, by the script that does it hundreds of times."""

import subprocess
import sys
import time
from pathlib import Path

import pytest

from bandrig.drivers.interrupts import endings_as_interrupts

KILLS = Path(__file__).parents[2] / "benchmarks" / "kills.py"


@pytest.mark.skipif(sys.platform == "win32", reason="the script forks")
def test_a_signal_loses_no_band_and_the_capture_resumes():
    words = ["2", "KILL", "TERM", "INT", "--bands", "3", "--side-px", "48"]
    ran = subprocess.run([sys.executable, KILLS, *words], capture_output=True, text=True, timeout=200)
    assert ran.returncode == 0 and ran.stdout.count("All 2 resumed") == 3, ran.stdout + ran.stderr


def test_an_interrupt_that_lands_in_a_finaliser_is_not_lost():
    class Finalised:
        def __del__(self):
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt), endings_as_interrupts():
        Finalised()
        for _ in range(1000):
            time.sleep(0.01)
