import numpy as np
import pytest
from live_support import until, write_rig
from window_support import LEFT, PATIENCE_MS

from bandrig.acquire.live.session import LiveSession
from bandrig.window.live.widget import LiveWindow

MOTOR = {"driver": "simulated", "travel_um": [-2000, 2000]}
ONE_BAND = [{"name": "green", "slot": 1, "centre_nm": 540, "fwhm_nm": 20}]


def test_the_window_steps_focuses_and_captures_a_stack_over_an_area(qt, tmp_path):
    flaws = {"focus_offset_um": {"green": 300}}
    rig = write_rig(
        tmp_path, axes=dict.fromkeys(("focus", "x", "y"), MOTOR), bands=ONE_BAND, simulation={"flaws": flaws}
    )
    with LiveSession(rig, tmp_path) as session:
        window, estimates = LiveWindow(session), set()
        window.resize(944, 490)
        window.show()

        def do(button):
            qt.waitUntil(button.isEnabled, timeout=PATIENCE_MS)
            qt.mouseClick(button, LEFT)
            state = until(session, lambda state: estimates.add(state.estimate) or not state.busy, [])
            window.refresh()
            return state

        bar = window.drives
        bar.step_um.setValue(1500)
        do(bar.steps["x"][1])
        assert "travel_um" in str(do(bar.steps["x"][1]).error) and session.rig.bench.positions["x"] == 1500
        do(bar.steps["x"][0])
        do(bar.autofocus)
        assert session.rig.bench.positions["focus"] == pytest.approx(300, abs=20)
        bar.stack.setEditText("-80:80:80")
        bar.area.setText("2.5 x 1")
        session.set_correction("own")
        window.capturing.object_id.setText("saucer")
        state = do(window.capturing.capture)
        assert state.error is None
        made = state.capture.result
        assert made.cube.height_um.shape == (71, 179) and np.abs(made.cube.height_um).mean() < 20
        assert any(line.startswith("2 tiles of 3 planes") for line in estimates)
        window.close()


def test_a_stage_that_is_moved_by_hand_shows_the_overlap(tmp_path):
    rig = write_rig(tmp_path, axes={name: {"driver": "manual"} for name in "xy"}, bands=ONE_BAND)
    with LiveSession(rig, tmp_path) as session:
        until(session, lambda state: not state.busy)
        session.set_correction("own")
        session.set_extent(None, "2.2x1")
        session.capture()
        moves = []
        while len(moves) < 2:
            step = until(session, lambda state: state.prompt).prompt
            moves += [step] * (step.action == "move")
            if len(moves) < 2:
                session.confirm(step)
                until(session, lambda state, step=step: state.prompt is not step)

        def shown():
            steady = 0
            while steady < 4:  # Each prompt's picture first has to find its exposure.
                seen = session.state.picture
                picture = until(session, lambda state, seen=seen: state.picture is not seen).picture
                steady = steady + 1 if picture.frame.max() < picture.full_scale * 0.97 else 0
            return picture.frame.astype(float)

        assert [move.device for move in moves] == ["x", "x"]
        double = shown()
        session.rig.bench.set_wheel(moves[1].position, "x")
        single, left = shown(), round((moves[1].position - moves[0].position) / 14)
        # Only in the right place do the two halves add up to the full contrast.
        assert single[:, : 128 - left].std() > 1.15 * double[:, : 128 - left].std()
