"""Those of the verdict's checks that a cube, a dark and a white allow. docs/verdict.md gives their limits."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bandrig.analysis.cube import TILE_VALUES, Sliceable
from bandrig.analysis.flags import Flag
from bandrig.analysis.frames.nonuniformity import unevenness
from bandrig.analysis.provenance import Verdict
from bandrig.analysis.wording import listed

NEVER_CHECKED = ("warm-up", "linearity", "movement", "frames", "flicker", "drift", "room light", "alignment", "focus")
"""These need the single frames, the rig, or a second white."""

_DEPTHS = (8, 10, 12, 14, 16)
FULL_SCALES = {(2**bits - 1) << (word - bits) for bits in _DEPTHS for word in (bits, 16)}
"""The highest counts of converters, also as shifted to fill 16 bits."""


@dataclass(frozen=True)
class SampledRows:
    """Some rows of an array, and the highest value in all of it."""

    rows: NDArray[np.float32]
    highest: float

    @classmethod
    def of(cls, counts: Sliceable, step: int) -> "SampledRows":
        """Every `step`-th row, in one pass."""
        bands, rows, columns = counts.shape
        run, kept, highest = max(1, TILE_VALUES // (bands * columns)), [], -np.inf
        if isinstance(counts, np.ndarray) and counts.strides[1] == 0:
            return cls(counts[:, ::step].astype(np.float32), float(np.fmax.reduce(counts[:, 0], None)))
        for start in range(0, rows, run):
            block = np.asarray(counts[:, start : start + run])
            highest = np.fmax(highest, np.fmax.reduce(block, None))
            kept.append(block[:, -start % step :: step].astype(np.float32))
        return cls(np.concatenate(kept, axis=1), float(highest))

    def piled_up(self) -> bool:
        """Whether noisy values end in a heap at the highest, as they do where a sensor saturates."""
        near = self.rows[self.rows > 0.98 * self.highest]
        _, counts = np.unique(near, return_counts=True)
        heap = np.count_nonzero(near == np.float32(self.highest))
        if len(counts) <= 8 or heap < max(20, 5 * counts[-9:-1].max()):
            return False
        # A rendered or smoothed white may have a flat top too, but it falls from there without noise.
        steps = np.diff(self.rows[(self.rows > self.highest / 2) & (self.rows < np.float32(self.highest))])
        return bool(np.mean(steps[1:] * steps[:-1] < 0) > 0.1)


@dataclass(frozen=True)
class Finding:
    """A check that warns or fails."""

    result: Verdict
    check: str
    words: str

    def __str__(self) -> str:
        return f"{self.result.upper()}, {self.check}{self.words}"


def graded(
    check: str, names: Sequence[str], shares: NDArray[Any], limits: tuple[float, float], detail: str, remedy: str
) -> Iterator[Finding]:
    """The findings for each band's share, against the `limits` past which it warns and fails."""
    results: tuple[tuple[Verdict, NDArray[np.bool_]], ...] = (
        ("fail", shares > limits[1]),
        ("warn", (shares > limits[0]) & (shares <= limits[1])),
    )
    for result, found in results:
        if bands := [names[index] for index in np.flatnonzero(found).tolist()]:
            which = f"band{'s' * (len(bands) > 1)} {listed(bands, 8)}"
            share = f"{'up to ' * (len(bands) > 1)}{100 * shares[found].max():.3g}%"
            yield Finding(result, check, f", {which}: {detail.format(share)} {remedy}")


def image_findings(
    names: Sequence[str],
    values: NDArray[np.float32],
    flags: NDArray[np.uint8],
    span: NDArray[np.float32],
    dark: NDArray[np.float32] | None,
    white_reflectance: NDArray[np.float64],
) -> Iterator[Finding]:
    """The findings in some rows of the result, of the white less its dark (`span`) and of the dark."""

    def share(found: NDArray[Any]) -> NDArray[np.float64]:
        return np.asarray(np.count_nonzero(found, axis=(1, 2)) / found[0].size)

    starved, clipped, glare = (share(flags & np.uint8(flag)) for flag in (Flag.STARVED, Flag.CLIPPED, Flag.GLARE))
    longer = "Expose for longer, or leave those bands out."
    yield from graded("starved", names, starved, (0.02, 0.5), "{} of the pixels have no white, and are NaN.", longer)
    yield from graded(
        "overexposure",
        names,
        clipped,
        (0.001, 0.05),
        "{} of the values are clipped, in the cube or the white.",
        "Take both again with a shorter exposure.",
    )
    tilt = "Tilt the object or the lamp, or cross two polarisers."
    yield from graded("glare", names, glare, (0.0001, 0.05), "{} of the pixels are far brighter than the white.", tilt)
    over = values / white_reflectance[:, None, None].astype(np.float32)
    if white_reflectance.min() > 0.8:
        own = "Check that the white is this band's, under the same light."
        yield from graded("slot", names, share(over > 1.05), (0.3, 0.3), "{} of the object outshines the white.", own)
    if share(np.abs(over - 1) < 0.03).min() > 0.98:
        yield Finding("warn", "object", ": Every band is like the white. Check that the cube is the object's.")
    if not (lit := share(values > 0.003) > 0.001).all():
        unlit = np.where(lit | (starved > 0.5), 0.0, 1.0)
        yield from graded("light", names, unlit, (0.5, 0.5), "Nothing reflects over 0.3%.", "Check that it was lit.")
    uneven = np.array([unevenness(np.nan_to_num(band)) for band in span[:: len(span) // 32 + 1]])
    bare = "Take the white again, with the bare tile filling the field."
    some = names[:: len(span) // 32 + 1]
    yield from graded("white", some, uneven, (0.15, 1), "{} of the white departs from smooth shading.", bare)
    if dark is not None:
        raised = "Raise the camera's black level."
        yield from graded(
            "black level", names, share(dark == 0), (0.01, 1), "{} of the dark is cut off at zero.", raised
        )
        hot = dark - np.median(dark, axis=1, keepdims=True) > 0.05 * np.nan_to_num(span).max()
        cool = "Cool the camera, or expose for less."
        yield from graded("hot pixels", names, share(hot), (0.01, 0.1), "{} of the pixels are hot.", cool)
