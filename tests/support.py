"""What tests of every package share."""

import contextlib
import io
import json
from dataclasses import dataclass
from pathlib import Path

import pytest

from bandrig.cli.main import main

SHARED_DATA = Path(__file__).resolve().parents[2] / "shared" / "data"


def shared(relative):
    """A path among the measured data beside the project. Where that is absent the test is skipped."""
    path = SHARED_DATA / relative
    if not SHARED_DATA.exists():
        pytest.skip("the measured data in ../shared is absent")
    assert path.exists(), f"the measured data in ../shared lacks {relative}"
    return path


@dataclass
class Ran:
    status: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)


def run(*arguments, status=0):
    """Run a command in this process, and assert its exit status."""
    out, err = io.StringIO(), io.StringIO()
    with contextlib.redirect_stdout(out), contextlib.redirect_stderr(err):
        ran = Ran(main([str(argument) for argument in arguments]), out.getvalue(), err.getvalue())
    assert ran.status == status, ran.err or ran.out
    return ran
