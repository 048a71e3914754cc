import os
import signal
import subprocess
import sys
import threading

import numpy as np
import pytest
from live_support import set_flaws, write_rig
from scipy import ndimage
from window_support import LEFT, PATIENCE_MS, Qt, click, colour_at, scroll

from bandrig import Cube, capture_references, load_rig, read_capture, save_cube
from bandrig.acquire.live.session import LiveSession
from bandrig.drivers.errors import DeviceError
from bandrig.simulation.camera import SimulatedCamera
from bandrig.window.colours import BAD, rgba
from bandrig.window.live import write_report
from bandrig.window.live.widget import LiveWindow
from support import run


class Hand:
    """Works a window with the mouse and the keys."""

    def __init__(self, qt, window):
        self.qt, self.window, self.session, self.panel = qt, window, window.session, window.capturing
        self.settle()

    def wait(self, condition):
        self.qt.waitUntil(lambda: bool(condition()), timeout=PATIENCE_MS)

    def click(self, button):
        assert button.isEnabled() and button.isVisible()
        self.qt.mouseClick(button, LEFT)
        self.window.refresh()

    def press(self, key, modifier=Qt.KeyboardModifier.NoModifier):
        self.qt.keyClick(self.window.focusWidget(), key, modifier)
        self.window.refresh()

    def settle(self):
        """Confirm prompts until the job has ended, and return their texts."""
        read = []
        while True:
            self.wait(lambda: not self.window.state.busy or self.window.state.prompt)
            if not (prompt := self.window.state.prompt):
                return read
            read.append(self.window.step.text.text())
            self.click(self.window.step.done)
            self.wait(lambda prompt=prompt: self.window.state.prompt is not prompt)

    def do(self, button):
        self.click(button)
        return self.settle()

    def frames(self, count=3):
        painted = self.window.picture.frames_painted
        self.wait(lambda: self.window.picture.frames_painted >= painted + count)

    def verdicts(self):
        return [self.panel.verdicts.item(row, 3).text().split()[-1] for row in range(3)]


@pytest.fixture
def start(qt, tmp_path):
    windows = []

    def start(rig=(), size=(944, 490), **options):
        session = LiveSession(write_rig(tmp_path, **dict(rig)), tmp_path / "out", **options).__enter__()
        windows.append(window := LiveWindow(session, "Ann"))
        window.resize(*size)
        with qt.waitActive(window):
            window.show()
        return Hand(qt, window)

    yield start
    for window in windows:
        window.close()


def test_capture_a_fault_its_retake_and_the_next_object(start, tmp_path):
    hand = start(report=write_report)
    panel, window = hand.panel, hand.window
    assert not panel.capture.isEnabled()
    assert "white tile" in hand.do(panel.take)[0]
    assert "pass, taken just now" in panel.references.text()
    bench = set_flaws(hand.session, wrong_slot={"band": "green", "slot": 3})
    hand.qt.keyClicks(panel.object_id, "<b>lamp 7")
    assert hand.do(panel.capture) == ["Place the object."]
    assert bench.fired["wrong_slot"]
    assert hand.verdicts()[:2] == ["pass", "fail"]
    assert "FAIL, slot" in panel.details.toPlainText()
    hand.click(panel.next)
    assert "failed its checks" in window.banner.text
    assert not panel.object_id.isEnabled()

    set_flaws(hand.session)
    hand.do(panel.verdicts.retakes["green"])
    assert (hand.verdicts(), window.banner.text) == (["pass"] * 3, "")
    result = read_capture(tmp_path / "out" / "b-lamp-7.h5")
    assert (result.session.object_id, result.session.operator) == ("<b>lamp 7", "Ann")
    assert np.abs(result.cube.data - bench.truth()).mean() < 0.01
    assert "Verdict: pass" in result.path.with_suffix(".html").read_text()
    hand.wait(lambda: "colour" in window.picture.caption)
    hand.qt.mouseClick(
        panel.verdicts.viewport(), LEFT, pos=panel.verdicts.visualItemRect(panel.verdicts.item(2, 0)).center()
    )
    hand.wait(lambda: window.picture.caption.endswith("band red"))
    assert colour_at(window.picture.box, 2.5, 90.5)[0] == pytest.approx(
        254 * result.cube.data[2, 90, 2] ** (1 / 2.2), abs=1
    )

    hand.do(panel.next)
    assert (panel.object_id.text(), panel.operator.text(), window.viewing.lit.text()) == ("", "Ann", "Object lit 0.0 s")
    assert (hand.verdicts(), window.picture.image_shape) == (["–"] * 3, None)
    assert window.focusWidget() is panel.object_id


def test_a_cube_opens_for_analysis_and_is_let_go_for_a_retake(start):
    hand = start()
    hand.do(hand.panel.take)
    assert not hand.do(hand.panel.capture) and "has no name" in hand.window.banner.text
    hand.do(hand.panel.capture)
    hand.click(hand.panel.view)
    viewer = hand.window.viewer
    hand.wait(lambda: not viewer.busy)
    assert (viewer.banner.text, "object.h5" in viewer.windowTitle()) == ("", True)
    hand.do(hand.panel.verdicts.retakes["red"])
    assert (viewer.isVisible(), hand.window.banner.text, hand.verdicts()) == (False, "", ["pass"] * 3)


def test_live_view_by_the_keys(start):
    hand = start()
    window, viewing = hand.window, hand.window.viewing
    hand.do(hand.panel.take)
    hand.press("l")
    hand.wait(lambda: window.state.prompt)
    hand.press(Qt.Key.Key_Return)
    hand.wait(lambda: window.picture.caption == "● Live, band blue" and not window.state.prompt)
    hand.press("3")
    hand.wait(lambda: window.picture.caption == "● Live, band red")
    assert "ON" in viewing.lamp.text()
    assert viewing.histogram.clipped.text() == "No pixel clips"
    for _ in range(3):
        hand.press("]")
        hand.frames()
    hand.wait(lambda: "% of pixels clip" in viewing.histogram.clipped.text())
    assert f"The capture uses {window.state.capture_exposure_ms(2):.4g} ms" in viewing.exposure_note.text()
    assert viewing.exposure_note.text().startswith("⚠")
    assert colour_at(window.picture.box, 2.5, 90.5) == rgba(BAD)[:3]
    hand.press("c")
    assert colour_at(window.picture.box, 2.5, 90.5) == (254, 254, 254)
    hand.press("a")
    hand.wait(lambda: viewing.histogram.clipped.text() == "No pixel clips")
    hand.press(Qt.Key.Key_Escape)
    hand.wait(lambda: "Light off" in viewing.lamp.text() and window.picture.caption.startswith("Not live"))
    assert not hand.session.rig.bench.lit


def test_the_focus_meter_keeps_its_peak_until_the_view_changes(start):
    hand = start()
    focus, picture = hand.window.viewing.focus, hand.window.picture
    hand.click(hand.window.viewing.live)
    hand.wait(lambda: hand.window.state.exposure_ms)
    hand.frames()
    sharp = focus.value
    set_flaws(hand.session, defocus_px={"blue": 2})
    hand.wait(lambda: focus.value < 0.7 * sharp)
    # With the picture at rest, so that no new frame starts a new peak.
    hand.click(hand.window.viewing.live)
    hand.wait(lambda: picture.caption.startswith("Not live"))
    assert focus.peak >= sharp
    whole = picture.scale_bar()
    scroll(picture.box, 64, 48, 5)
    assert focus.peak == 0
    assert picture.scale_bar() != whole


def test_a_large_frame_is_in_its_place_at_every_zoom(start):
    hand = start({"camera": {"width": 1600, "height": 1600}, "simulation": {"scene": {"chart": "colorchecker"}}})
    picture = hand.window.picture
    hand.session.set_exposure(2)
    hand.click(hand.window.viewing.live)
    hand.frames(1)
    hand.click(hand.window.step.stop)
    hand.wait(lambda: hand.window.state.lamp == "off")
    frame = hand.window.state.picture.frame
    frame[1000:1008, 1200:1208] = 0
    for notches in (1, 7):
        scroll(picture.box, 1204, 1004, notches)
        assert colour_at(picture.box, 1204, 1004) == (0, 0, 0) != colour_at(picture.box, 1196, 1004)
    assert picture.picture.image.size < frame.size / 10


def test_an_unplugged_camera_gives_a_message_and_the_capture_resumes(start, monkeypatch):
    hand = start()
    window, panel = hand.window, hand.panel
    hand.do(panel.take)
    panel.object_id.setText("bowl")
    bench = set_flaws(hand.session, lost_frame={"band": "red"})
    hand.do(panel.capture)
    assert (bench.fired["lost_frame"], bench.lit) == (1, False)
    assert "Check its cable" in window.banner.text
    assert "keeps 2 of 3 bands. Press Resume" in window.banner.text

    def absent(*anything):
        raise DeviceError("There is no camera.")

    with monkeypatch.context() as patch:
        patch.setattr(SimulatedCamera, "__init__", absent)
        hand.do(window.reconnect)
    assert "There is no camera." in window.banner.text
    assert not (panel.capture.isEnabled() or window.viewing.live.isEnabled())
    hand.do(window.reconnect)
    assert (window.banner.text, panel.capture.text()) == ("", "Resume")
    hand.do(panel.capture)
    assert hand.verdicts() == ["pass"] * 3


def test_an_unreadable_file_gives_a_message_and_the_next_one_loads(start, tmp_path, monkeypatch):
    hand = start()
    (tmp_path / "bad.h5").write_bytes(bytes(100))
    chosen = [capture_references(hand.session.state.rig, tmp_path / "good.h5").path, tmp_path / "bad.h5"]
    monkeypatch.setattr("PySide6.QtWidgets.QFileDialog.getOpenFileName", lambda *anything: (str(chosen.pop()), ""))
    hand.do(hand.panel.load)
    assert ("bad.h5" in hand.window.banner.text, hand.panel.capture.isEnabled()) == (True, False)
    hand.do(hand.panel.load)
    assert (hand.window.banner.text, hand.panel.capture.isEnabled()) == ("", True)


def test_devices_run_off_the_gui_thread_and_stop_cancels_a_capture(start, monkeypatch):
    hand = start()
    hand.do(hand.panel.take)
    frames, go_on, threads = SimulatedCamera.frames, threading.Event(), set()

    def stalling(camera, count):
        for frame in frames(camera, count):
            threads.add(threading.current_thread())
            yield frame
            assert hand.session.state.progress is None or go_on.wait(60)

    monkeypatch.setattr(SimulatedCamera, "frames", stalling)
    hand.panel.object_id.setText("bowl")
    hand.click(hand.panel.capture)
    hand.wait(lambda: hand.window.state.prompt)
    hand.click(hand.window.step.done)
    hand.wait(lambda: hand.window.step.text.text() == "Object, band blue…")
    assert (hand.window.step.progress.value(), hand.window.step.progress.maximum()) == (1, 4)
    hand.click(hand.window.step.stop)
    go_on.set()
    hand.settle()
    assert threads and threading.current_thread() not in threads
    assert (hand.panel.capture.text(), hand.session.rig.bench.lit) == ("Resume", False)


def test_warnings_come_while_the_object_is_there_and_a_retake_mends_them(start):
    hand = start()
    window, panel = hand.window, hand.panel
    hand.do(panel.take)
    bench = set_flaws(hand.session, defocus_px={"red": 1.5})
    panel.object_id.setText("bowl")
    hand.click(panel.capture)
    hand.wait(lambda: window.state.prompt)
    hand.click(window.step.done)
    hand.wait(lambda: window.state.prompt and window.state.prompt.action == "white")
    assert (bench.view.shown, hand.verdicts()[2]) == ("object", "warn")
    assert "WARN" in panel.details.toPlainText() and "`" not in panel.details.toPlainText()
    assert window.step.text.text().startswith("Read the warnings first")
    hand.do(window.step.stop)
    set_flaws(hand.session)
    assert panel.capture.text().startswith("Retake") and panel.resume.isVisible()
    hand.do(panel.capture)
    assert hand.verdicts() == ["pass"] * 3 and window.state.capture.result


def test_a_ruler_sets_the_pixel_size_of_a_new_set_up(start, tmp_path):
    hand = start({"setup": {"name": "wide"}})
    box, picture = hand.window.setup, hand.window.picture
    hand.click(hand.window.viewing.live)
    hand.frames(1)
    hand.click(box.measure)
    for x in (10, 110):
        click(picture.box, x, 50)
    assert not box.store.isEnabled()
    for key in "0,5":
        hand.press(key)
    assert (box.length.value(), hand.window.state.band) == (0.5, 0)
    box.name.setText("close")
    hand.do(box.store)
    assert load_rig(tmp_path / "rig.yaml").spec.setups["close"].pixel_size_um == pytest.approx(5, rel=0.01)
    assert box.setups.currentText().startswith("close: ") and picture.scale_bar()[1].endswith("µm")
    assert [box.setups.itemText(0), box.setups.count()] == ["wide: 14 µm", 2]


def test_an_earlier_cube_says_how_to_put_the_object_back(start, tmp_path):
    hand = start()
    truth = hand.session.rig.truth()
    turned = ndimage.rotate(truth, 10, (2, 1), reshape=False, mode="nearest")
    # The pixel size is that of a set-up which the zoom no longer stands at.
    save_cube(Cube(ndimage.shift(turned, (0, 0, 10), mode="nearest"), pixel_size_um=7), tmp_path / "then.h5")
    hand.window.overlay.load(tmp_path / "then.h5")
    hand.click(hand.window.viewing.live)
    hand.wait(lambda: "On the screen" in hand.window.overlay.note.text())
    assert hand.window.overlay.note.text() == "On the screen, turn it 10° anticlockwise, move it 0.14 mm right."
    assert hand.window.picture.overlay.image.any()
    hand.session.set_correction("none")
    hand.panel.object_id.setText("bowl")
    hand.wait(hand.panel.capture.isEnabled)
    hand.do(hand.panel.capture)
    assert hand.window.picture.overlay.image is None


def test_it_fits_a_full_hd_screen_at_a_scale_of_two(start):
    least = start().window.minimumSizeHint()
    assert least.width() <= 944 and least.height() <= 490


@pytest.mark.parametrize("button", ["live", "take"])
def test_closing_darkens_and_waits_for_no_prompt(start, button):
    hand = start()
    bench = hand.session.rig.bench
    hand.click(hand.window.viewing.live if button == "live" else hand.panel.take)
    hand.wait(lambda: bench.lit or hand.window.state.prompt)
    assert hand.window.close()
    assert (bench.lit, hand.session.state.camera) == (False, None)


def test_nothing_is_cut_off_on_a_small_screen(start):
    hand = start({"bands": [{"name": f"a band with a long name {n}", "slot": n + 1} for n in range(40)]}, (1350, 700))
    assert hand.window.minimumSizeHint().height() <= 700
    assert (hand.window.width(), hand.window.picture.width() > 600) == (1350, True)


LIT_PROGRAM = """
import sys
from bandrig.cli.main import main
from bandrig.simulation.bench import Bench
from bandrig.window.live.widget import LiveWindow

set_light, refresh = Bench.set_light, LiveWindow.refresh
Bench.set_light = lambda bench, *what: (set_light(bench, *what), print(bench.lit, flush=True))
def eager(window):
    refresh(window)
    if window.state.lamp == "off" and not window.state.lit_s:
        window.session.view()
LiveWindow.refresh = eager
sys.exit(main(sys.argv[1:]))
"""


@pytest.mark.skipif(sys.platform == "win32", reason="it needs POSIX signals")
def test_a_signal_takes_the_light_off(tmp_path):
    """Both windows end by the same code, and the other's test sends SIGINT."""
    command = [sys.executable, "-c", LIT_PROGRAM, "live", write_rig(tmp_path), "-o", tmp_path]
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, text=True, env=os.environ | {"QT_QPA_PLATFORM": "offscreen"}
    ) as child:
        assert "True\n" in child.stdout
        child.send_signal(signal.SIGTERM)
        assert (child.stdout.read().split()[-1], child.wait(60)) == ("False", 130)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["nothing"], "neither a file nor a shipped rig"),
        (["stereoscope", "--references", "absent.h5"], "absent.h5"),
        (["stereoscope", "--idle-s", "0"], "positive"),
        (["stereoscope", "-o", __file__], "is a file"),
    ],
)
def test_bad_input_is_refused_before_the_window_opens(qt, arguments, cause):
    assert cause in run("live", *arguments, status=2).err
