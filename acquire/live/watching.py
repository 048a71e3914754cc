"""The live picture while the operator carries out a prompt."""

import math
import time
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from bandrig.acquire.engine.engine import LATE_FRAMES
from bandrig.acquire.engine.shots import Shot
from bandrig.acquire.engine.sites import site_frames
from bandrig.acquire.live.driving import OverlapGuide
from bandrig.acquire.live.state import LiveFrame
from bandrig.acquire.live.station import Station
from bandrig.acquire.live.viewfinder import SIMULATED_FRAME_S, Viewfinder
from bandrig.acquire.rig.poses import Pose
from bandrig.analysis.frames.sampling import sample
from bandrig.drivers.errors import DeviceError
from bandrig.drivers.interfaces import Frame
from bandrig.drivers.operator import Step

SHORTEST_MS, LONGEST_MS = 0.01, 250.0
"""Slower frames would be no help to a hand, and would hold up the answer to Done."""
IN_PASSING_S = 15.0
"""An object that is only waiting to be taken away is lit for no longer than this."""
_PLACING = ("white", "object", "target", "trap", "clear", "change")
_AIM, _TOLERATED = 0.7, (0.25, 0.97)


def watch_prompt(
    station: Station, viewfinder: Viewfinder, guide: OverlapGuide, step: Step, answered: Callable[[], bool]
) -> None:
    """Stream until the prompt is answered, or until the light has to go off. An automatic light is off afterwards.

    It is lit for placing and focusing. While a wheel is turned by hand any filter may pass, so then it stays dark.
    """
    board, rig = station.board, station.opened
    if rig is None or not board.state.watching:
        board.update(watching=False)
        return
    band = _band_for(station, step)
    name, pose = rig.file.spec.bands[band].name, rig.file.spec.poses[band]
    lit = rig.lighting.automatic and step.action in (*_PLACING, "move")
    wheels = {axis: at for axis, at in pose.axes.items() if axis in rig.wheels and not rig.wheels[axis].manual}
    # Until the operator says otherwise, the object may be there.
    on_object = step.action == "object" or rig.shown == "object"
    viewfinder.stay_lit(IN_PASSING_S if on_object and step.action != "object" else math.inf)

    def may_go_on() -> bool:
        return board.state.watching and not answered() and not (lit and viewfinder.spent(band, on_object))

    try:
        full_scale, bayer = rig.camera_state().full_scale, rig.camera_state().bayer
        wanted_ms = viewfinder.chosen_ms.get(name) or board.state.capture_exposure_ms(band) or 10.0
        while may_go_on():
            exposure_ms = wanted_ms = min(wanted_ms, LONGEST_MS)
            view = replace(Pose(wheels if step.action in _PLACING else {}), beam=pose.beam if lit else None)
            with rig.glancing(view, exposure_ms, on_object) as frames:
                station.publish()
                station.pace.restart()
                for count, whole in enumerate(frames):
                    frame = site_frames(whole, bayer, Shot("object", view))[0]
                    better_ms = min(max(exposure_ms * _exposure_factor(frame, full_scale), SHORTEST_MS), LONGEST_MS)
                    shown = guide.over(frame, step, rig, well_exposed=better_ms == exposure_ms)
                    board.update(picture=LiveFrame(shown, name, full_scale))
                    time.sleep(max(station.pace.ahead_s(SIMULATED_FRAME_S if "camera" in rig.simulated else 0.0), 0))
                    station.pass_time()
                    # What lies there changes from white to black, and a new exposure may apply some frames late.
                    if count >= LATE_FRAMES and count % LATE_FRAMES == 0:
                        wanted_ms = better_ms
                    if not may_go_on() or wanted_ms != exposure_ms:
                        break
    except DeviceError as error:
        # The prompt may be the one that takes a manual lamp off, so it must outlast a broken camera.
        if rig.lighting.stuck:
            raise
        board.update(notice=f"There is no live picture. {error}")
    finally:
        board.update(watching=False, off_in_s=None)
        station.publish()


def _band_for(station: Station, step: Step) -> int:
    """Live view's band if that has the ordinary light, so that a prompt never switches on the ultraviolet."""
    state = station.board.state
    bands, indices = state.rig.spec.bands, range(len(state.rig.spec.bands))
    if step.action == "clear":
        return next(index for index in indices if bands[index].kind == "transmittance")
    exciting = {band.beam.lamp for band in bands if band.kind == "luminescence"}
    # During a move the wheel stays where the capture has put it.
    slot = station.rig.wheel.position() if step.action == "move" and station.rig.wheel else None
    return min(
        indices,
        key=lambda at: (
            bands[at].beam.lamp in exciting,
            not bands[at].plain,
            slot not in (None, bands[at].position),
            at != state.band,
        ),
    )


def _exposure_factor(frame: Frame, full_scale: int) -> float:
    level = float(np.percentile(sample(frame), 95)) / full_scale
    return (
        1.0
        if _TOLERATED[0] < level < _TOLERATED[1]
        else 0.25
        if level >= _TOLERATED[1]
        else min(_AIM / max(level, 1e-3), 8)
    )
