"""The stage's scale and angle, measured from pictures, and the tiles that cover an area."""

import math
from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from bandrig.acquire.store.coverage import Pair, StagePlace
from bandrig.analysis.errors import InputError
from bandrig.analysis.mosaic.matching import binned, match
from bandrig.analysis.series.layers import Layers
from bandrig.drivers.errors import DeviceError

Matrix = NDArray[np.float64]
"""2 × 2: from the stage's (x, y) in micrometres to the field's (row, column) on the object."""

OVERLAP, LEAST_OVERLAP_PX = 0.15, 40
OVERLAP_BY_HAND = 0.35
MOST_TILES = 2500
_CLEAR_PX = 4.0
_MATCHED_PX = 512
"""A larger picture is binned. That still gives the stage's scale to a part in a thousand."""


def measure_stage(
    look: Callable[[Pair], Layers], start_um: Pair, travel_um: tuple[Pair, Pair], pixel_size_um: float | None
) -> Matrix | None:
    """Move each axis a little, and then by a third of the field. None where the picture at `start_um` is too bare."""
    whole, columns = look(start_um), []
    side = -(-min(whole.values.shape) // _MATCHED_PX)
    first, pixel_size_um = binned(whole, side), pixel_size_um and pixel_size_um * side
    side_px = min(first.values.shape)
    for axis, (low, high) in enumerate(travel_um):
        room_um = max(high - start_um[axis], low - start_um[axis], key=abs)

        def shift_px(step_um: float, expected_px: NDArray[np.float64], axis: int = axis) -> NDArray[np.float64] | None:
            x, y = np.add(start_um, step_um * np.eye(2)[axis])
            reach = round(side_px * (0.08 if expected_px.any() else 0.3))
            found = match(first, binned(look((x, y)), side), expected_px, reach)
            return None if found is None else found.offset_px

        # With no idea of the scale, the step grows until it shows.
        length_um, seen_px = side_px * pixel_size_um / 10 if pixel_size_um else 10.0, np.zeros(2)
        step_um = 0.0
        while np.linalg.norm(seen_px) < _CLEAR_PX and abs(step_um) < abs(room_um):
            step_um, length_um = math.copysign(min(length_um, abs(room_um)), room_um), 3 * length_um
            if (found_px := shift_px(step_um, np.zeros(2))) is None:
                return None
            seen_px = found_px
        if np.linalg.norm(seen_px) < _CLEAR_PX:
            raise DeviceError(
                f"The picture did not move when the {'xy'[axis]} drive went {step_um:+g} µm. Check that it moves the "
                "object, and that its `travel_um` leaves it room."
            )
        far_um = math.copysign(min(abs(step_um) * side_px / 3 / float(np.linalg.norm(seen_px)), abs(room_um)), room_um)
        far_px = shift_px(far_um, seen_px * far_um / step_um)
        columns.append(seen_px / step_um if far_px is None else far_px / far_um)
    matrix: Matrix = side * np.column_stack(columns)
    if abs(np.linalg.det(matrix)) < 0.5 * np.linalg.norm(matrix, axis=0).prod():
        raise DeviceError(
            "The x and y drives move the picture along one line. Check each one's `axis` in the rig file."
        )
    return matrix


def size_of(area_mm: Pair, pixel_size_um: float) -> tuple[int, int]:
    """The rows and columns of an area."""
    return max(round(1000 * area_mm[1] / pixel_size_um), 1), max(round(1000 * area_mm[0] / pixel_size_um), 1)


def tiles_over(size_px: tuple[int, int], frame_px: tuple[int, int], stage: Matrix, by_hand: bool) -> list[StagePlace]:
    """Tiles that cover a cube with some to spare: the middle one, and then the others row by row, to and fro."""
    starts: list[NDArray[np.float64]] = []
    for size, frame in zip(size_px, frame_px, strict=True):
        # The stage errs, the picture slides with the focus, and aligning the bands costs a rim.
        spare = 0 if size <= frame else round(frame * (0.1 if by_hand else 0.02)) + 4
        overlap = OVERLAP_BY_HAND * frame if by_hand else min(max(OVERLAP * frame, LEAST_OVERLAP_PX), frame / 2)
        count = max(math.ceil((size + 2 * spare - frame) / (frame - overlap)), 0) + 1
        if count > MOST_TILES or (starts and count * len(starts[0]) > MOST_TILES):
            raise InputError(f"That area needs more than {MOST_TILES:,} tiles. Zoom out, or capture it in parts.")
        starts.append(np.linspace(-1, 1, count) * (count > 1) * (size + 2 * spare - frame) / 2)
    # Corners on whole pixels, so that a good stage's tiles need little resampling. Nobody moves half a pixel by hand.
    middle_px = np.subtract(size_px, frame_px) / 2
    places = [(down, right) for row, down in enumerate(starts[0]) for right in starts[1][:: -1 if row % 2 else 1]]
    moves_px = list(np.array(places) if by_hand else np.round(places + middle_px) - middle_px)
    moves_px.insert(0, moves_px.pop(int(np.argmin(np.linalg.norm(moves_px, axis=1)))))
    return [
        StagePlace(stage_um=tuple(np.linalg.solve(stage, each) + 0.0), corner_px=tuple(middle_px + each))
        for each in moves_px
    ]
