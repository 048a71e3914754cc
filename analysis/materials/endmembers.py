"""The purest spectra among a sample of pixels."""

import numpy as np

from bandrig.analysis.errors import InputError
from bandrig.analysis.multivariate.moments import Floats
from bandrig.analysis.multivariate.pretreatment import UNTREATED, Pretreatment
from bandrig.analysis.series.threads import one_blas_thread

_SAMPLE_VALUES = 4_000_000
_STRAY = 5.0
_NOISE_SIGMAS = 4.0


def sample_size(bands: int) -> int:
    """How many pixels to search."""
    return min(max(_SAMPLE_VALUES // bands, 20_000), 200_000)


@one_blas_thread()
def find_endmembers(sample: Floats, count: int, pretreatment: Pretreatment = UNTREATED) -> Floats:
    """(endmember, band) spectra from (band, pixel) values that mix after `pretreatment`, the most abundant first.

    They are the corners of the largest simplex among the pixels (Winter's N-FINDR, 1999). The outermost pixel is
    outermost by its noise too, so each corner is the mean of those that are as pure within the noise.
    """
    if sample.shape[1] < count:
        raise InputError(f"Only {sample.shape[1]} pixels are neither masked, flagged nor NaN: too few for {count}.")
    treated = pretreatment(sample)
    centred = treated - treated.mean(axis=1, keepdims=True)
    variance, axes = np.linalg.eigh(centred @ centred.T / centred.shape[1])
    if not variance[1 - count] > 1e-12 * variance[-1]:
        found = 1 + np.count_nonzero(variance > 1e-12 * variance[-1])
        raise InputError(f"The pixels are mixtures of only {found} spectra, not of {count}. Ask for fewer.")
    scores = axes[:, 1 - count :].T @ centred
    left = np.sqrt(np.maximum((centred**2).sum(axis=0) - (scores**2).sum(axis=0), 0))
    # A hot pixel or a glint lies far out, but also far from the plane of the mixtures.
    sound = left <= _STRAY * np.percentile(left, 90) + 1e-5 * np.sqrt(variance[-1])
    sample, points = sample[:, sound], np.vstack([scores[:, sound], np.full(sound.sum(), np.sqrt(variance[-1]))])
    inverse = np.linalg.inv(points[:, _largest_simplex(points)])
    shares = inverse @ points
    noise = np.sqrt(max(np.median(variance[: 1 - count]), 0)) if len(variance) >= count else 0.0
    least = shares.max(axis=1) - np.minimum(_NOISE_SIGMAS * noise * np.linalg.norm(inverse[:, :-1], axis=1), 0.2)
    spectra = np.array([sample[:, pure].mean(axis=1) for pure in shares >= least[:, None]])
    return np.asarray(spectra[np.argsort(-shares.clip(0, 1).mean(axis=1), kind="stable")])


def _largest_simplex(points: Floats) -> list[int]:
    """The indices of its corners, among (corner, pixel) points whose last coordinate is constant."""
    corners, rest = [], points.copy()
    for _ in points:
        corners.append(int(np.einsum("cp,cp->p", rest, rest).argmax()))
        direction = rest[:, corners[-1]] / np.linalg.norm(rest[:, corners[-1]])
        rest -= direction[:, None] * (direction @ rest)
    for _ in range(10 * len(points)):
        # Putting a pixel in a corner's place multiplies the volume by its share of that corner.
        shares = np.abs(np.linalg.inv(points[:, corners]) @ points)
        corner, pixel = divmod(int(shares.argmax()), shares.shape[1])
        if shares[corner, pixel] < 1 + 1e-6:
            break
        corners[corner] = pixel
    return corners
