"""How a window's command starts and ends, in a process of its own."""

import os
import subprocess
import sys

import pytest
from view_support import DATA

from bandrig.analysis.cube import Cube
from bandrig.analysis.formats.cubes import save_cube
from bandrig.analysis.multivariate import load_recipe
from bandrig.window.start import qt_problem
from support import run

needs_qt = pytest.mark.skipif(qt_problem() is not None, reason=qt_problem() or "")
MAIN = "import sys; from bandrig.cli.main import main; sys.exit(main(sys.argv[1:]))"
SIGNAL_ONCE_DRAWN = """
import os, signal
from bandrig.window.view.widget import CubeView

def showEvent(view, event):
    def step():
        if view.session.history.unsaved:
            os.kill(os.getpid(), signal.SIGINT)
        elif view.session.work.model is not None and not view.session.files.busy:
            view.session.find_classes(4)
    view.session.changed.connect(step)
    view.session.files.busy_changed.connect(lambda: step())

CubeView.showEvent = showEvent
"""


def bandrig(*arguments, first="", **variables):
    environment = {key: value for key, value in os.environ.items() if "DISPLAY" not in key and key != "QT_QPA_PLATFORM"}
    command = [sys.executable, "-c", f"{first}\n{MAIN}", *map(str, arguments)]
    return subprocess.run(command, env=environment | variables, capture_output=True, text=True, timeout=120)


def test_without_the_extra_it_says_what_to_install():
    ran = bandrig("view", first="import sys; sys.modules['PySide6'] = None")
    assert ran.returncode == 2
    assert "pip install 'bandrig[gui]'" in ran.stderr


@needs_qt
@pytest.mark.skipif(sys.platform != "linux", reason="other systems always have a display")
def test_without_a_display_it_says_what_to_do():
    ran = bandrig("view")
    assert (ran.returncode, ran.stderr.count("\n")) == (2, 1)
    assert "no display" in ran.stderr


@needs_qt
def test_a_platform_that_qt_cannot_load_is_a_message_and_no_abort():
    ran = bandrig("view", QT_QPA_PLATFORM="absent")
    assert (ran.returncode, ran.stderr.count("\n")) == (2, 1)
    assert '"absent"' in ran.stderr


def test_a_missing_file_is_refused_before_any_window(tmp_path):
    assert "does not exist" in run("view", tmp_path / "none.h5", status=2).err


@needs_qt
@pytest.mark.skipif(os.name != "posix", reason="a process cannot signal itself here")
def test_a_signal_closes_the_window_and_keeps_the_unsaved_classes(tmp_path):
    save_cube(Cube(DATA), tmp_path / "cube.h5")
    ran = bandrig("view", tmp_path / "cube.h5", first=SIGNAL_ONCE_DRAWN, QT_QPA_PLATFORM="offscreen")
    assert ran.returncode == 130, ran.stderr
    assert "cube-unsaved-1.yaml" in ran.stderr and "Traceback" not in ran.stderr
    assert len(load_recipe(tmp_path / "cube-unsaved-1.yaml").classes) == 4
