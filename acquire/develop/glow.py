"""Correcting a band of luminescence, after the CHARISMA manual (Dyer, Verri and Cupitt, British Museum, 2013).

    glow = (object − its own dark − stray light × the object's reflectance) / exposure / excitation

The stray light is what a white that does not glow shows in the band, and the excitation is that white in a band of
reflectance under the same light. So the lamp's unevenness, its ageing, the iris and the exposure all divide out.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from bandrig.acquire.store.capture_file import CaptureFile, RawBand
from bandrig.acquire.store.records import Glow
from bandrig.analysis.flags import Flag
from bandrig.analysis.frames.correction import Flags, Image, to_reflectance
from bandrig.analysis.frames.sampling import thumbnail

UNKNOWN_REFLECTANCE = 0.5
SUBTRACTION_ERROR = 0.04
"""Stray light comes from another side than the light that measured the reflectance, so this share of it may stay."""
FAINT = 0.05
"""Errors are judged against at least this much glow, or an object that has none would always have large ones."""
CAUSES = ("lamp", "filter")
_SMOOTHING_SHARE = 1 / 24


@dataclass(frozen=True)
class GlowFigures:
    """What the correction found. Shares are RMS over the picture, and of the glow's.

    Attributes:
        uneven_share: How far the excitation falls from its top, or None where no band shows it.
        stray_share: The stray light that was taken out.
        doubt_share: What may be left of it.
        negative_share: The part of the picture that came out below zero, which no glow can.
        assumed: Whether the `lamp` or the `filter` was taken to leak, where the rig file does not say.
        per_count: The glow that one count stands for.
    """

    uneven_share: float | None
    stray_share: float
    doubt_share: float
    negative_share: float
    assumed: str
    per_count: float


def needed_bands(glow: Glow) -> set[int]:
    """The other bands that must have been taken before this one can be corrected."""
    return {*glow.stray_like, *(glow.stray_otherwise or ()), *([] if glow.excitation is None else [glow.excitation])}


def corrected_glow(
    file: CaptureFile,
    band: int,
    raw: RawBand,
    flags: Flags,
    lamp_level: float,
    raw_of: Callable[[int], RawBand],
    mended_white: Image | None = None,
    assumed: str = "",
) -> tuple[Image, Image | None, GlowFigures]:
    """A band's glow and its noise. `flags` gets those of the excitation's white too.

    `raw_of` gives another band's shot of the same place, and `mended_white` stands in for the excitation's. The
    planes and tiles of one band must all be given the leak that was `assumed` for the first, or they would not join.
    """
    from scipy.ndimage import uniform_filter

    store, glow = file.references, file.session.conditions.bands[band].glow
    record = store and store.record
    assert store and glow and record and raw.own_dark is not None
    reference, exposure_ms = record.bands[band], raw.take.exposure_ms or 1.0
    dark, white, _ = store.images(band)
    # Stray light is faint and smooth, and its pixels' noise would otherwise be in every cube.
    stray = np.where(flags & Flag.MENDED.value, np.float32(0), white - dark) * np.float32(
        exposure_ms / (reference.exposure_ms or 1)
    )
    side = 2 * round(min(stray.shape) * _SMOOTHING_SHARE / 2) + 1
    edged = np.pad(stray, side // 2, "reflect", reflect_type="odd")
    stray = np.asarray(
        uniform_filter(edged, side)[side // 2 :, side // 2 :][: len(stray), : stray.shape[1]] * lamp_level, np.float32
    )

    span, uneven = np.full(stray.shape, glow.unit * exposure_ms, np.float32), None
    if (source := glow.excitation) is not None:
        its_dark, its_white, its_flags = store.images(source)
        its_white = its_white if mended_white is None else mended_white
        its = record.bands[source]
        span *= (its_white - its_dark) * np.float32(lamp_level / its.white_reflectance / (its.exposure_ms or 1))
        flags |= its_flags & np.uint8(Flag.STARVED | Flag.CLIPPED)
        lit = (levels := thumbnail(span))[levels > 0.1 * levels.max()]
        uneven = float(1 - lit.min() / lit.max()) if lit.size else None

    with np.errstate(divide="ignore", invalid="ignore"):
        per_count = np.where(flags == 0, 1 / span, np.float32(np.nan))
        seen = thumbnail((raw.average.mean - raw.own_dark) * per_count)
        reflected = [
            _reflectance(file, shares, raw_of)
            for shares in (glow.stray_like, glow.stray_otherwise)
            if shares is not None
        ]
        causes = [stray * reflectance for reflectance, _ in reflected]
        small = [thumbnail(each * per_count) for each in causes]
        margin = (
            0.0
            if raw.average.variance is None
            else thumbnail(np.sqrt(raw.average.variance / raw.average.frames) * per_count) / 2
        )
    negative = [_rms(np.minimum(seen - each + margin, 0)) for each in small]
    # No glow is negative, which can rule out the likelier cause. Paint that does not glow may be, by a little.
    beyond = [_rms(np.minimum(seen - (1 - SUBTRACTION_ERROR) * each + margin, 0)) for each in small]
    cause = CAUSES.index(assumed) if assumed else int(beyond[0] > max(4 * beyond[-1], 0.01 * _rms(seen)))
    size = max(_rms(seen - small[cause]), FAINT)
    stray_share = _rms(small[cause]) / size
    doubt_share = stray_share * (SUBTRACTION_ERROR if glow.stray_like else 1) + _rms(small[-1] - small[0]) / size
    figures = GlowFigures(
        uneven, stray_share, doubt_share, negative[cause] / size, CAUSES[cause], _rms(thumbnail(per_count))
    )

    # Its own dark has as many frames, and about the noise of the references' dark.
    variance = None if raw.average.variance is None else raw.average.variance + np.float32(reference.dark_variance or 0)
    counts, frames = raw.average.mean - causes[cause], raw.average.frames
    # With a copy of the flags, since a glow above 1 is no glare.
    values, noise = to_reflectance(
        counts, np.zeros_like(span), span, flags.copy(), own_dark=raw.own_dark, variance=variance, frames=frames
    )
    # A glint mirrors more stray light than its clipped reflectance tells, and the rest would pass for a glow.
    flags[reflected[cause][1] & (causes[cause] * per_count > SUBTRACTION_ERROR * FAINT)] |= np.uint8(Flag.GLARE)
    return values, noise, figures


def _reflectance(
    file: CaptureFile, shares: Mapping[int, float], raw_of: Callable[[int], RawBand]
) -> tuple[Image, NDArray[np.bool_]]:
    """The object's reflectance in some shares of its bands, relative to the white's, and where one of them clipped."""
    assert file.references
    total = np.full(file.session.conditions.size_px, 0 if shares else UNKNOWN_REFLECTANCE, np.float32)
    clipped = np.zeros(total.shape, bool)
    for band, share in shares.items():
        raw, (dark, white, flags) = raw_of(band), file.references.images(band)
        ratio = to_reflectance(raw.average.mean, dark, white, flags, own_dark=raw.own_dark)[0]
        total += share * np.nan_to_num(ratio, nan=UNKNOWN_REFLECTANCE)
        if raw.average.clipped is not None:
            clipped |= (raw.average.clipped > 0) & (flags != Flag.MENDED.value)
    return total, clipped


def _rms(small: Image) -> float:
    known = small[np.isfinite(small)]
    return float(np.sqrt(np.mean(np.square(known)))) if known.size else 0.0
