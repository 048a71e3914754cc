"""Live view through the real window, on a camera that has a 2048 × 2048 frame ready 50 times a second.

Only frames that reach the screen count. Without a display, Qt paints off screen.
"""

import os
import sys
import tempfile
import time
from unittest.mock import patch

import numpy as np
from harness import Row

from bandrig import load_rig
from bandrig.acquire.live.session import LiveSession
from bandrig.simulation.camera import SimulatedCamera
from bandrig.window.start import application, qt_problem

SIDE_PX, CAMERA_HZ, GOAL_HZ, WATCHED_S = 2048, 50, 25, 4.0
WINDOW_PX = 1840, 1040


def recorded_camera(camera_hz):
    """Plays a few simulated frames in a loop, since working out their noise is slower than a real camera."""
    simulate, recorded = SimulatedCamera.frames, []

    def frames(camera, count):
        if not recorded:
            recorded.extend(simulate(camera, 3))
        due_s = time.monotonic()
        for index in range(count):
            frame = np.copy(recorded[index % len(recorded)])
            due_s = max(due_s + 1 / camera_hz, time.monotonic())
            time.sleep(max(due_s - time.monotonic(), 0))
            yield frame

    return patch.object(SimulatedCamera, "frames", frames)


def seconds_a_frame(window, watched_s):
    from PySide6.QtCore import QEventLoop, QTimer

    painted, start_s, loop = window.picture.frames_painted, time.perf_counter(), QEventLoop()
    QTimer.singleShot(round(1000 * watched_s), loop.quit)
    loop.exec()
    return (time.perf_counter() - start_s) / max(window.picture.frames_painted - painted, 1e-9)


def rows(camera_hz=CAMERA_HZ):
    if problem := qt_problem():
        print(problem, file=sys.stderr)
        return
    if sys.platform == "linux" and not os.environ.get("DISPLAY"):
        os.environ.setdefault("QT_QPA_PLATFORM", "offscreen")
    application()
    from bandrig.window.live.widget import LiveWindow

    # The glare gives the clipping overlay its work.
    rig = load_rig("stereoscope", camera={"width": SIDE_PX, "height": SIDE_PX}, simulation={"flaws": {"glare": 0.01}})
    with tempfile.TemporaryDirectory() as folder, LiveSession(rig, folder, idle_s=600) as session:
        window = LiveWindow(session)
        window.resize(*WINDOW_PX)
        window.show()
        while session.state.busy:
            seconds_a_frame(window, 0.1)
        # A camera that admits to being simulated is slowed down, to spare the processor.
        session.rig.simulated = ()
        with recorded_camera(camera_hz):
            session.set_exposure(5)
            session.view()
            while window.picture.frames_painted < 10 and session.state.viewing:
                seconds_a_frame(window, 0.1)
            views = {
                "whole frame": window.picture.fit,
                "the costliest zoom": lambda: window.picture.zoom(window.picture.pixels_per_point() / 1.49),
                "1:1": window.picture.actual_size,
            }
            for name, choose in views.items():
                choose()
                job = f"Live view, a frame of {SIDE_PX} × {SIDE_PX}, {name}"
                yield Row(job, f"{GOAL_HZ} frames a second", seconds_a_frame(window, WATCHED_S), 1 / GOAL_HZ, 1.0)
            window.close()
