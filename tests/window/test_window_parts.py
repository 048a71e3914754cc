import threading

import numpy as np
import pytest
from window_support import PATIENCE_MS, RIGHT, colour_at, drag, move, scroll

from bandrig.analysis.errors import InputError
from bandrig.window.banner import Banner
from bandrig.window.image_pane import ImagePane
from bandrig.window.worker import Worker


@pytest.fixture
def pane(qt):
    pane = ImagePane()
    qt.addWidget(pane)
    pane.resize(600, 400)
    pane.show()
    image = np.zeros((100, 200), np.uint16)
    image[:50, 100:] = 4095
    pane.picture.show_values(image, (0, 4095), step=2)
    pane.image_shape = (200, 400)
    pane.fit()
    return pane


@pytest.fixture
def worker(qt):
    worker = Worker()
    yield worker
    worker.close()


def test_picture_and_overlay_lie_on_full_size_coordinates(pane):
    assert (colour_at(pane.box, 300, 50), colour_at(pane.box, 300, 150)) == ((255, 255, 255), (0, 0, 0))
    mask = np.zeros((200, 400), bool)
    mask[100:, 200:] = True
    pane.overlay.show_labels(mask, [(10, 20, 30, 255)])
    assert (colour_at(pane.box, 300, 50), colour_at(pane.box, 300, 150)) == ((255, 255, 255), (10, 20, 30))
    pane.overlay.show_labels(None, ())
    pane.picture.show_values(np.full((200, 400, 3), (1, 2, 3), np.uint8))
    assert colour_at(pane.box, 300, 150) == (1, 2, 3)


def test_scale_bar_follows_the_zoom(pane):
    pane.set_pixel_size(20.0)
    length, label = pane.scale_bar()
    assert (length * pane.pixels_per_point(), label) == (pytest.approx(50), "1 mm")
    scroll(pane.box, 200, 100, 8)
    length, label = pane.scale_bar()
    assert label.endswith(" µm")
    assert length * pane.pixels_per_point() * 20 == pytest.approx(float(label.split()[0]))


def test_left_button_draws_and_right_button_pans(pane):
    seen, outlines = [], []
    pane.hovered.connect(seen.append)
    pane.box.drawn.connect(lambda outline, modifiers: outlines.append(outline))
    move(pane.box, 30.5, 70.5)
    assert seen == [(70, 30)]
    pane.box.set_tool("box")
    drag(pane.box, [(20, 30), (60, 60), (120, 90)])
    np.testing.assert_allclose(outlines, [[(20, 30), (120, 30), (120, 90), (20, 90)]], atol=1)
    left = pane.box.viewRect().left()
    drag(pane.box, [(200, 100), (150, 100)], button=RIGHT)
    assert pane.box.viewRect().left() == pytest.approx(left + 50, abs=1)
    assert len(outlines) == 1


def test_work_runs_off_the_gui_thread_and_reports_on_it(qt, worker):
    threads = []
    worker.submit(
        lambda progress: threading.get_ident(), lambda ran_on: threads.extend([ran_on, threading.get_ident()])
    )
    qt.waitUntil(lambda: not worker.busy, timeout=PATIENCE_MS)
    assert threads[0] != threads[1] == threading.get_ident()


def test_an_error_becomes_a_message_and_the_next_job_runs(qt, worker):
    def refuse(progress):
        raise InputError("<b>Bad</b> file.")

    banner, results = Banner(), []
    qt.addWidget(banner)
    worker.failed.connect(banner.error)
    worker.submit(refuse, results.append)
    worker.submit(lambda progress: 2, results.append)
    qt.waitUntil(lambda: not worker.busy, timeout=PATIENCE_MS)
    assert banner.text.endswith("<b>Bad</b> file.")
    assert results == [2]


def test_a_job_stops_the_earlier_one_of_its_key(qt, worker):
    started, results = threading.Event(), []

    def endless(progress):
        started.set()
        while True:
            progress("Waiting", 0, 1)
            threading.Event().wait(0.01)

    worker.submit(endless, results.append, key="picture")
    assert started.wait(60)
    worker.submit(lambda progress: "new", results.append, key="picture")
    qt.waitUntil(lambda: not worker.busy, timeout=PATIENCE_MS)
    assert results == ["new"]
