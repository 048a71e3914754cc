"""How soon the command answers."""

import shutil
import subprocess
import sys
from dataclasses import replace
from functools import partial
from pathlib import Path

from harness import race


def rows():
    bandrig = shutil.which("bandrig", path=Path(sys.executable).parent)
    ours, peer = (
        partial(subprocess.run, command, check=True, capture_output=True)
        for command in ([bandrig, "--help"], [sys.executable, "-c", "import numpy"])
    )
    yield replace(race("`bandrig --help`", "`import numpy`", ours, peer, 0.5), ours_mb=None, peer_mb=None)
