import gc

import pytest

from bandrig.window.start import application, qt_problem


@pytest.fixture
def qt(request):
    """pytest-qt's `qtbot`, in the themed application."""
    if problem := qt_problem():
        pytest.skip(problem)
    import pyqtgraph

    bot = request.getfixturevalue("qtbot")
    application()
    # A test moves the mouse faster than a hand, and pyqtgraph would drop most of its moves.
    pyqtgraph.setConfigOptions(mouseRateLimit=0)
    # As in `run_window`: the cycle collector must not free Qt objects on a worker thread.
    gc.disable()
    yield bot
    gc.collect()
    gc.enable()
