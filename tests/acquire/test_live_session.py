import time
from contextlib import ExitStack
from itertools import count

import numpy as np
import pytest
from live_support import finish, next_frame, set_flaws, until, write_rig

from bandrig import capture, load_rig, read_capture
from bandrig.acquire.live.naming import free_path
from bandrig.acquire.live.session import LiveSession
from bandrig.analysis.errors import InputError
from bandrig.drivers.errors import DeviceError
from bandrig.drivers.lights import STILL_ON
from bandrig.simulation.camera import SimulatedCamera
from bandrig.simulation.devices import SimulatedLight


@pytest.fixture
def start(tmp_path):
    """Starts a session and, unless told not to, takes its references."""
    with ExitStack() as stack:

        def start(rig=(), referenced=True, **options):
            session = stack.enter_context(LiveSession(write_rig(tmp_path, **dict(rig)), tmp_path / "out", **options))
            finish(session)
            if referenced:
                session.take_references()
                finish(session)
                assert session.state.references, session.state.error
            return session

        yield start


def captured(session, *details):
    session.capture(*details)
    finish(session)
    assert session.state.error is None
    return session.state.capture.result


def on_frame(monkeypatch, act):
    """Call `act` before each frame of the simulated camera."""
    frames = SimulatedCamera.frames

    def watched(camera, wanted):
        for frame in frames(camera, wanted):
            act()
            yield frame

    monkeypatch.setattr(SimulatedCamera, "frames", watched)


def unplugged(*anything):
    raise DeviceError("It is unplugged.")


def test_a_series_gives_true_cubes_and_overwrites_none(start):
    session = start()
    first = captured(session, "BK 1", "Ann", "rim")
    before = first.path.read_bytes()
    session.next_object()
    finish(session)
    assert (session.state.capture, session.state.lit_s) == (None, 0)
    second = captured(session, "BK 1")
    assert (first.path.name, second.path.name, first.path.read_bytes()) == ("BK-1.h5", "BK-1-2.h5", before)
    assert (first.session.object_id, first.session.operator, first.session.notes) == ("BK 1", "Ann", "rim")
    assert (second.verdict, second.lit_s) == ("pass", pytest.approx(session.state.lit_s))
    assert np.abs(second.cube.data - session.rig.truth()).mean() < 0.01


def test_light_while_focusing_is_stored_but_light_on_the_white_is_not(start):
    session = start()
    session.view("white")
    next_frame(session)
    lit_s = session.state.lit_s
    next_frame(session)
    assert (session.state.lamp, session.state.lit_s) == ("on", pytest.approx(lit_s, abs=1e-9))
    session.view()
    until(session, lambda state: state.lit_s > 0.5, [])
    result = captured(session)
    assert 0.5 < read_capture(result.path).lit_s == pytest.approx(session.state.lit_s)
    session.view()
    until(session, lambda state: state.lit_s > result.lit_s + 0.2, [])
    session.resume(["red"])
    finish(session)
    assert result.lit_s + 0.2 < read_capture(result.path).lit_s == pytest.approx(session.state.lit_s)


def test_an_object_that_was_focused_before_it_was_announced_keeps_its_light(start):
    session = start()
    first = captured(session)
    session.view()
    until(session, lambda state: state.lit_s > first.lit_s + 0.3, [])
    session.next_object()
    finish(session)
    assert session.state.lit_s > 0.3
    assert f"The {session.state.lit_s:.1f} s of light" in session.state.notice


def test_live_view_leaves_the_capture_its_share_of_the_budget(start):
    session = start({"light_budget_s": 2, "frames": 48, "camera": {"min_exposure_ms": 0.5}})
    allowance_s = session.state.lit_s + session.state.viewing_left_s("light")[0]
    assert 0 < allowance_s < 1.7
    session.view()
    state = until(session, lambda state: state.notice and state.lamp == "off", [])
    assert "light_budget_s" in state.notice
    assert state.viewing is None
    session.view()
    assert until(session, lambda state: state.notice).lit_s == state.lit_s
    # A stalled machine may have let live view overrun, and then the capture is rightly refused.
    if state.lit_s < allowance_s + 0.05:
        assert captured(session).lit_s <= 2


def test_capture_counts_earlier_light_against_the_budget(tmp_path):
    rig = write_rig(tmp_path, light_budget_s=5)
    with pytest.raises(InputError, match="after the 5 s that the object has had"):
        capture(rig, tmp_path / "a.h5", lit_before_s=5)
    assert not (tmp_path / "a.h5").exists()
    assert 4 < capture(rig, tmp_path / "a.h5", lit_before_s=4).lit_s < 5


def test_the_light_goes_off_when_idle_and_the_lit_time_stops(start):
    session = start(referenced=False, idle_s=0.2)
    session.view()
    state = until(session, lambda state: state.notice and state.lamp == "off")
    assert "without use" in state.notice
    assert not session.rig.bench.lit
    assert until(session, lambda later: later.now_s > state.now_s + 0.1).lit_s == state.lit_s > 0.1


def test_use_keeps_the_light_on(start):
    session = start(referenced=False)
    session.view()
    until(session, lambda state: state.off_in_s is not None and state.off_in_s < 59.6)
    left_s = session.state.off_in_s
    session.stay_lit()
    assert until(session, lambda state: state.off_in_s > left_s).lamp == "on"


def test_an_exposure_by_hand_never_reaches_the_capture(start):
    session = start()
    session.view()
    usual, exposure_ms = next_frame(session).frame.mean(), session.state.capture_exposure_ms(0)
    session.set_exposure(exposure_ms / 4)
    assert next_frame(session).frame.mean() < 0.4 * usual
    result = captured(session)
    assert result.bands[0].exposure_ms == exposure_ms
    assert np.abs(result.cube.data - session.rig.truth()).mean() < 0.01


def test_live_view_meters_a_band_that_has_no_exposure_and_is_dark_while_the_wheel_turns(start, monkeypatch):
    session = start(referenced=False)
    bench, lit_in_move = session.rig.bench, []
    set_wheel = bench.set_wheel
    monkeypatch.setattr(bench, "set_wheel", lambda *to: (lit_in_move.append(bench.lit), set_wheel(*to)))
    session.view()
    next_frame(session)
    session.select_band(2)
    until(session, lambda state: state.picture.band == "red" and state.exposure_ms)
    assert 3400 < np.percentile(next_frame(session).frame, 99) < 4095
    assert (bench.band, set(lit_in_move)) == ("red", {False})


def test_a_lost_frame_keeps_the_bands_and_a_reconnect_resumes(start):
    session = start()
    bench = set_flaws(session, lost_frame={"band": "red", "frame": 2})
    session.capture("cup")
    finish(session)
    stopped = session.state
    assert (bench.fired["lost_frame"], bench.lit, stopped.lamp) == (1, False, "off")
    assert isinstance(stopped.error, DeviceError)
    assert (stopped.capture.taken, stopped.capture.result) == (("blue", "green"), None)
    session.reconnect()
    finish(session)
    assert session.rig.bench is not bench
    assert (session.state.lit_s, session.state.obstacle) == (stopped.lit_s, "")
    session.resume()
    finish(session)
    result = session.state.capture.result
    assert (result.verdict, result.path.name) == ("pass", "cup.h5")
    assert result.lit_s > stopped.lit_s


def test_a_cube_that_has_been_taken_away_is_not_begun_again_in_silence(start):
    session = start()
    captured(session).path.unlink()
    session.resume(["red"])
    assert finish(session) == []
    assert ("moved or deleted" in str(session.state.error), session.state.capture) == (True, None)


def test_a_light_that_will_not_go_off_is_shown_counted_and_darkened_by_a_reconnect(start, monkeypatch):
    session = start(referenced=False)
    session.view()
    next_frame(session)
    with monkeypatch.context() as patch:
        patch.setattr(SimulatedLight, "off", unplugged)
        session.stop()
        state = until(session, lambda state: state.error and state.lamp == "unsure")
        assert STILL_ON in "".join([str(state.error), *getattr(state.error, "__notes__", ())])
        session.reconnect()
        finish(session)
        assert (session.state.camera, session.state.lamp) == (None, "unsure")
        state = until(session, lambda later: later.lit_s > state.lit_s + 0.1)
    session.reconnect()
    finish(session)
    assert (session.state.lamp, session.state.error) == ("off", None)
    assert session.state.lit_s >= state.lit_s


@pytest.mark.parametrize("ending", ["stop", "close"])
@pytest.mark.parametrize("frame", [1, 7, 12])
def test_a_stop_at_any_frame_darkens_and_can_be_resumed(start, monkeypatch, ending, frame):
    session, frames = start(), count(1)
    bench = session.rig.bench
    # `close` itself waits for the device thread, so that thread cannot call it.
    stop = session.stop if ending == "stop" else session._board.closing.set
    on_frame(monkeypatch, lambda: stop() if next(frames) == frame else None)
    session.capture()
    finish(session)
    made = session.state.capture
    assert (next(frames), bench.lit, made.result, session.state.error) == (frame + 1, False, None, None)
    if ending == "stop":
        session.resume()
        finish(session)
        assert session.state.capture.result.verdict == "pass"
    else:
        session.close()
        assert capture(session.state.rig, made.path, resume=True).verdict == "pass"


def test_closing_waits_for_no_prompt_and_tells_of_a_manual_lamp(start, caplog):
    session = start({"light": {"driver": "manual"}}, referenced=False)
    until(session, lambda state: state.lamp == "off", [])
    session.view()
    next_frame(session)
    session.stop()
    state = until(session, lambda state: state.prompt)
    assert (state.prompt.action, state.lamp) == ("light_off", "on")
    until(session, lambda later: later.lit_s > state.lit_s + 0.1)
    session.close()
    assert "Take the light off the object" in caplog.text
    assert session.state.lamp == "unsure"


def test_manual_devices_are_prompted_for_and_the_lamp_ends_off(start):
    session = start({"light": {"driver": "manual"}, "wheel": {"driver": "manual"}}, referenced=False)
    until(session, lambda state: state.lamp == "off" and not state.busy, [])
    session.take_references()
    finish(session)
    session.capture()
    assert finish(session) == ["object", "wheel", "light_on", "wheel", "wheel", "white", "wheel", "wheel", "light_off"]
    assert (session.state.capture.result.verdict, session.rig.bench.lit) == ("pass", False)


@pytest.mark.parametrize("upset", ["cancelled prompt", "reconnect"])
def test_the_white_is_never_taken_for_the_object(start, upset):
    session = start()
    if upset == "reconnect":
        session.reconnect()
    else:
        captured(session)
        session.take_references()
        until(session, lambda state: state.prompt)
        session.stop()
    until(session, lambda state: not state.busy)
    session.capture()
    assert finish(session) == ["object", "white"]


@pytest.mark.parametrize(("registration", "asked"), [("scene", ["white"]), ("target", ["target", "white"])])
def test_the_object_is_never_taken_for_the_white(start, registration, asked):
    session = start({"setup": {"registration": registration}})
    session.take_references()
    assert finish(session) == asked


def test_a_confirmation_is_for_its_own_prompt_only(start):
    session = start(referenced=False)
    session.take_references()
    first = until(session, lambda state: state.prompt).prompt
    finish(session)
    session.capture()
    second = until(session, lambda state: state.prompt).prompt
    session.confirm(first)
    now_s = session.state.now_s
    assert until(session, lambda state: state.now_s > now_s + 0.1).prompt is second


@pytest.mark.parametrize(("correction", "quantity"), [("own", "reflectance"), ("none", "counts")])
def test_other_corrections_need_no_stored_references(start, correction, quantity):
    session = start(referenced=False)
    session.capture()
    finish(session)
    assert "references first" in str(session.state.error)
    session.set_correction(correction)
    assert captured(session).cube.quantity == quantity


def test_references_that_no_longer_fit_are_named_before_any_light(start, tmp_path):
    session = start()
    held = session.state.references
    (tmp_path / "bad.h5").write_text("no references")
    session.load_references(tmp_path / "bad.h5")
    finish(session)
    assert "bad.h5" in str(session.state.error)
    assert session.state.references is held
    session.rig.bench.clock.skip(9 * 3600)
    assert "over 8 h old" in until(session, lambda state: state.obstacle).obstacle
    write_rig(tmp_path, setup={"name": "closer"})
    lit_s = session.state.lit_s
    session.reconnect()
    finish(session)
    session.capture()
    assert finish(session) == []
    assert "zoom and iris" in str(session.state.error)
    assert session.state.lit_s == pytest.approx(lit_s, abs=1e-9)
    assert start(referenced=False, references=held.path).state.obstacle == ""


def test_a_simulated_rig_streams_no_faster_than_its_exposure(start, monkeypatch):
    session, times_s = start(referenced=False), []
    on_frame(monkeypatch, lambda: times_s.append(time.monotonic()))
    session.set_exposure(100)
    session.view()
    until(session, lambda state: len(times_s) >= 4)
    assert times_s[3] - times_s[0] > 0.15


@pytest.mark.parametrize(
    ("name", "stem"),
    [("../up/x", "up-x"), ("", "object"), ("NUL", "_NUL"), ("Kop ö 1.2", "Kop-ö-1.2"), ("é" * 300, "é" * 60)],
)
def test_any_name_gives_a_file_in_the_folder(tmp_path, name, stem):
    assert free_path(tmp_path, name) == tmp_path / f"{stem}.h5"


def test_a_name_is_taken_by_a_cube_a_page_or_an_unfinished_capture(tmp_path):
    for name in ("a.h5", "a-2.html", "a-3.unfinished.h5"):
        (tmp_path / name).touch()
    assert free_path(tmp_path, "a").name == "a-4.h5"
    assert free_path(tmp_path, "b.unfinished").name == "b-unfinished.h5"


def test_a_prompt_has_a_live_picture_whose_light_counts_and_never_is_the_ultraviolet(tmp_path):
    rig = load_rig("conservation", camera={"width": 64, "height": 64}, light={"budget_s": 0.6})
    with LiveSession(rig, tmp_path) as session:
        finish(session)
        session.select_band(8)
        session.view("white")
        state = until(session, lambda state: state.prompt and state.picture)
        assert (state.picture.band, state.live, state.lamp) == ("450", True, "on")
        state = until(session, lambda state: state.notice and state.lamp == "off")
        assert state.prompt and not state.live and "light.budget_s" in state.notice
        assert state.lit_by_light_s.keys() == {"light"} and state.lit_s >= 0.25
        session.confirm(state.prompt)
        until(session, lambda later: later.prompt is not state.prompt and not later.notice)


def test_each_set_up_has_its_own_pixel_size_and_references(start):
    session = start(
        {
            "setup": {"name": "wide", "pixel_size_um": None},
            "setups": {"wide": {"pixel_size_um": 14}, "close": {"pixel_size_um": 7}},
        }
    )
    wide = session.state.references.path
    session.choose_setup("close")
    finish(session)
    assert (session.state.references, session.state.obstacle) == (None, "Take or load references first.")
    session.take_references()
    finish(session)
    assert captured(session).cube.pixel_size_um == 7
    for step in (session.next_object, session.reconnect):
        step()
        finish(session)
    assert session.state.rig.spec.setup.name == "close"
    session.choose_setup("wide")
    finish(session)
    assert (session.state.references.path, session.state.obstacle) == (wide, "")
