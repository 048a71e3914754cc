"""A shot and its shorter exposures, as one shot that could count beyond full scale."""

from dataclasses import replace

import numpy as np

from bandrig.acquire.store.capture_file import RawBand
from bandrig.acquire.store.parts import Parts, Place
from bandrig.analysis.frames.averaging import Average
from bandrig.analysis.frames.correction import Image
from bandrig.analysis.frames.sampling import sample
from bandrig.analysis.relief.brackets import Bracket, merge_brackets


def with_highlights(parts: Parts, band: int, place: Place, raw: RawBand, dark: Image, full_scale: int) -> RawBand:
    """The shot at a place, merged with the brackets that were taken of it. `dark` is that of the references."""
    sitting, longest_ms = raw.take.sitting, raw.take.exposure_ms
    shorter = [each for each in parts.beside("bracket", band, place, sitting=sitting) if not each[0].upset]
    if not (shorter and longest_ms):
        return raw
    dark = dark if raw.own_dark is None else raw.own_dark
    headroom, unlit = (
        full_scale - float(np.median(sample(dark))),
        parts.beside("unlit", band, Place(place.tile), sitting=sitting),
    )
    unlit = [each for each in unlit if each[0].exposure_ms != longest_ms]

    def bracket(exposure_ms: float, average: Average) -> Bracket:
        under = dark
        if unlit and exposure_ms != longest_ms:
            # Dark current and room light grow with the exposure, and the offset does not.
            (take, short_dark) = unlit[-1]
            share = (longest_ms - exposure_ms) / (longest_ms - (take.exposure_ms or 0.0))
            under = dark + np.float32(share) * (short_dark.mean - dark)
        clipped = np.zeros(dark.shape, bool) if average.clipped is None else average.clipped > 0
        return Bracket(average.mean - under, clipped, exposure_ms, headroom, average.frames, average.variance)

    shots = [(raw.take, raw.average), *shorter]
    merged, frames = merge_brackets([bracket(take.exposure_ms or 0.0, each) for take, each in shots]), raw.take.frames
    variance = None if merged.variance is None or raw.average.variance is None else merged.variance * np.float32(frames)
    clipped = merged.clipped.astype(np.uint16) if merged.clipped.any() else None
    return replace(raw, average=Average(merged.signal + dark, variance, clipped, frames))
