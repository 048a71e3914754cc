"""Electrons to counts: noise, fixed patterns, rounding and clipping."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
from numpy.typing import NDArray

from bandrig.analysis.frames.noise import Noise
from bandrig.drivers.interfaces import Frame
from bandrig.simulation.flaws import Flaws

BLOCK = 1 << 16
"""Pixels handled at once, so that every step after the first works in the cache."""
THREADED_BLOCKS = 16


def _normals(bits: np.random.BitGenerator, count: int) -> NDArray[np.float32]:
    """Standard normal values by the Box-Muller method, which in float32 is three times as fast as NumPy's own."""
    pairs = (count + 1) // 2
    uniform = bits.random_raw(pairs).view(np.int32).astype(np.float32)
    radius, angle = uniform[:pairs], uniform[pairs:]
    np.abs(radius, out=radius)
    np.maximum(radius, 0.5, out=radius)
    radius *= 2.0**-31
    np.log(radius, out=radius)
    radius *= -2
    np.sqrt(radius, out=radius)
    angle *= np.pi * 2.0**-31
    cosine = np.cos(angle)
    np.sin(angle, out=angle)
    angle *= radius
    radius *= cosine
    return np.asarray(uniform[:count])


def dark_pattern(flaws: Flaws, pixels: int, full_scale: int, seed: int) -> NDArray[np.float32] | None:
    """The counts that each pixel adds whatever the light, or None for a flawless sensor."""
    if not (flaws.offset_pattern_counts or flaws.hot_pixels):
        return None
    rng = np.random.default_rng([seed, 1])
    pattern = rng.standard_normal(pixels, np.float32) * np.float32(flaws.offset_pattern_counts)
    hot = rng.choice(pixels, min(flaws.hot_pixels, pixels), replace=False)
    pattern[hot] += rng.uniform(0.1, 1.2, hot.size) * full_scale
    return pattern


def expose(
    rate_e_per_ms: NDArray[np.float32],
    exposure_ms: float,
    noise: Noise,
    bits: np.random.BitGenerator,
    lamp_level: float = 1.0,
    nonlinearity: float = 0.0,
    pattern: NDArray[np.float32] | None = None,
    black_counts: float = 0.0,
    top_counts: int | None = None,
) -> Frame:
    """One frame of an image of electron rates. `nonlinearity` is the share of signal lost at full scale."""
    frame = np.empty(rate_e_per_ms.shape, np.uint8 if noise.bit_depth <= 8 else np.uint16)
    rates, out = rate_e_per_ms.ravel(), frame.ravel()
    to_counts = float(lamp_level * exposure_ms / noise.electrons_per_count)

    def convert(starts: range, bits: np.random.BitGenerator) -> None:
        for start in starts:
            block = slice(start, start + BLOCK)
            counts = rates[block] * to_counts
            if noise.model != "none":
                spread = np.sqrt(noise.variance(counts, float(exposure_ms)))
                spread *= _normals(bits, counts.size)
                counts += spread
            if nonlinearity:
                counts *= 1 - nonlinearity * np.minimum(counts / noise.full_scale, 1)
            if pattern is not None:
                counts += pattern[block]
            counts += float(noise.dark_counts(exposure_ms)) + black_counts + 0.5  # the cast below rounds down
            out[block] = np.clip(counts, 0, min(top_counts or noise.full_scale, noise.full_scale), out=counts)

    starts = range(0, rates.size, BLOCK)
    if len(starts) < THREADED_BLOCKS:
        convert(starts, bits)
        return frame
    with ThreadPoolExecutor(1) as other:
        half = other.submit(convert, starts[1::2], np.random.SFC64(bits.random_raw(2)))
        convert(starts[::2], bits)
        half.result()
    return frame
