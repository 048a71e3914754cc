"""A live session's drives: steps and autofocus from the window, and the overlap for moves that are made by hand."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

import numpy as np

from bandrig.acquire.capture import estimate
from bandrig.acquire.capture.looks import Looker
from bandrig.acquire.capture.recipes import band_recipes
from bandrig.acquire.capture.survey import DEPTH_PX, UNKNOWN_DEPTH_UM
from bandrig.acquire.engine.engine import Engine
from bandrig.acquire.engine.shots import Listener
from bandrig.acquire.live.state import Board
from bandrig.analysis.errors import InputError
from bandrig.analysis.mosaic.matching import shared_parts
from bandrig.analysis.relief.autofocus import survey
from bandrig.drivers.interfaces import Frame
from bandrig.drivers.operator import Step


def step_drive(rig: Engine, board: Board, name: str, step_um: float) -> None:
    """Move a drive and leave it there. All such steps together stay within its travel."""
    rig.motion.hand_back()
    total_um = board.state.driven_um.get(name, 0.0) + step_um
    rig.motion.check({name: total_um})
    try:
        rig.motion.move({name: step_um})
    finally:
        rig.motion.stop()
    rig.motion.count_from({})
    rig.motion.tell()
    board.update(driven_um={**board.state.driven_um, name: total_um})


def autofocus(rig: Engine, board: Board, listener: Listener) -> None:
    """Find the focus in live view's band, and leave the drive there."""
    state = board.state
    recipe = next(each for each in band_recipes(rig.file.spec) if state.band in each.bands)
    recipe = replace(recipe, exposure_ms=state.exposure_ms or state.capture_exposure_ms(state.band))
    pixel_um, own_um = rig.file.spec.setup.pixel_size_um, recipe.pose.axes.get("focus", 0.0)
    rig.motion.hand_back()
    (low, high), driven_um = rig.motion.travel_um("focus", from_one_side=True), state.driven_um.get("focus", 0.0)
    limits = max(low, low - driven_um), min(high, high - driven_um)
    with rig.running(listener):
        first_um = DEPTH_PX * pixel_um if pixel_um else UNKNOWN_DEPTH_UM
        found = survey(Looker(rig, recipe, None).focusing({}), own_um, first_um, limits, whole=False)
    if found is None:
        raise InputError("No focus within `axes.focus.travel_um` shows any detail. Try another band or place.")
    step_drive(rig, board, "focus", found.best - own_um)


@contextmanager
def showing_estimate(board: Board) -> Iterator[None]:
    """Put what a capture says that it will cost on the board."""

    class Shown(logging.Handler):
        def emit(self, record: logging.LogRecord) -> None:
            board.update(estimate=record.getMessage())

    level, handler = estimate.log.level, Shown()
    estimate.log.setLevel(logging.INFO)
    estimate.log.addHandler(handler)
    try:
        yield
    finally:
        estimate.log.removeHandler(handler)
        estimate.log.setLevel(level)
        board.update(estimate="")


class OverlapGuide:
    """While the stage is moved by hand, the picture from before lies over the live one, where it is to end up."""

    def __init__(self) -> None:
        self._before: tuple[Step, Frame] | None = None

    def over(self, frame: Frame, step: Step, rig: Engine, *, well_exposed: bool) -> Frame:
        """A frame that was taken during a prompt, as it is to be shown."""
        pixel_um = rig.file.spec.setup.pixel_size_um
        if not (step.action == "move" and step.device in ("x", "y") and pixel_um):
            return frame
        if self._before is None or self._before[0] is not step:
            if not well_exposed:
                return frame
            self._before = step, frame
        moved_px = round(((step.position or 0.0) - (rig.drives[step.device].position() or 0.0)) / pixel_um)
        theirs, ours = shared_parts(
            frame.shape, frame.shape, moved_px * np.array([step.device == "y", step.device == "x"])
        )
        mixed = frame.copy()
        mixed[ours] = frame[ours] // 2 + self._before[1][theirs] // 2
        return mixed
