import gc

import pytest
from view_support import stripes

from bandrig.window.start import application, qt_problem


@pytest.fixture(scope="module")
def quick_collections():
    """Each test ends with a collection, which then need not go through all that was imported before."""
    gc.freeze()
    yield
    gc.unfreeze()


@pytest.fixture
def qt(request, quick_collections):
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


@pytest.fixture
def user(qt, tmp_path):
    """At an empty analysis window."""
    from view_user import User

    from bandrig.window.view.widget import CubeView

    view = CubeView()
    view.resize(944, 490)
    view.show()
    yield User(qt, view, tmp_path)
    view.session.history.mark_saved()
    view.session.history.mark_spots_saved()
    assert view.close()
    view.deleteLater()


@pytest.fixture
def path(user):
    """The stripes, open in that window."""
    return user.open(stripes())
