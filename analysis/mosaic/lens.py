"""A lens's distortion, from how the two pictures of each overlap bend against each other."""

from collections.abc import Sequence

import numpy as np

from bandrig.analysis.mosaic.placing import Seam
from bandrig.analysis.registration import Alignment
from bandrig.analysis.registration.alignment import DECENTRING, RADIAL, TERMS, half_diagonal_px, patterns

LEAST_PIECES = 3
LEAST_EXPLAINED = 0.6
"""A bend that one lens for all tiles explains less of than this has another cause, such as a tile that has turned."""
LEAST_SIGMAS = 6.0
MOST_ROUNDS = 3
"""A strong distortion smears the pieces, so it is measured again on the straightened tiles."""


def distortion(seams: Sequence[Seam], shape: tuple[int, int], least_px: float) -> Alignment | None:
    """From a true picture to the tiles', or None unless that surely bends some overlap by `least_px`.

    It is radial, of third order. With several overlaps its centre is free too, since a stereoscope looks through one
    side of its objective. The scale at the frame's centre stays.
    """
    centre_px, radius_px = (np.array(shape) - 1) / 2, half_diagonal_px(shape)
    rows, errors_px = [], []
    for seam in seams:
        if seam.overlap is None or len(seam.pieces) < LEAST_PIECES:
            continue
        at_px, apart_px, error_px = map(np.array, zip(*seam.pieces, strict=True))
        first, second = (patterns((at_px - centre_px - by) / radius_px) for by in (0, seam.overlap.offset_px))
        both = np.dstack([first - second, apart_px])
        # Each overlap has an offset of its own, so only what differs between its pieces counts.
        rows.append((both - np.average(both, 0, error_px**-2)).reshape(-1, TERMS + 1))
        errors_px.append(error_px.repeat(2))
    if not rows:
        return None
    fitted = [*RADIAL, *DECENTRING * (len(rows) > 1)]
    table, stated = np.concatenate(rows), 1 / np.concatenate(errors_px)
    effects, seen_px, weights = table[:, fitted], table[:, -1], stated
    for _ in range(5):
        found = np.linalg.lstsq(effects * weights[:, None], seen_px * weights, rcond=0.02)[0]
        left = (seen_px - effects @ found) * stated
        # A false match must not bend all the tiles.
        weights = stated / np.hypot(1, left / (3 * max(float(np.median(np.abs(left))), 1)))
    bends_px = effects @ found
    explained, unexplained = (float(np.square(each * weights).sum()) for each in (bends_px, seen_px - bends_px))
    sure = explained > LEAST_SIGMAS**2 and explained > LEAST_EXPLAINED * (explained + unexplained)
    if not sure or np.linalg.norm(bends_px.reshape(-1, 2), axis=1).max() < least_px:
        return None
    return Alignment.of_terms(np.eye(TERMS)[:, fitted] @ found, radius_px)
