"""A cube to sRGB, and the exhaustive search for a filter set."""

import time
from itertools import combinations, islice
from math import comb

import numpy as np
from harness import Row, race
from skimage import color, util

import bandrig
from bandrig.analysis.reflectance.library import pool
from bandrig.analysis.spectral.colorimetry import Colorimeter
from bandrig.simulation.design import bandpasses
from bandrig.simulation.design.objectives import SquaredError
from bandrig.simulation.design.search import exhaustive
from bandrig.simulation.design.trial_rigs import Fitting

SIDE_PX = 2048
PEER_SUBSETS = 200_000
PROOF_LIMIT_S = 30.0


def srgb_rows(rig):
    """The peer is given the estimator and the observer already folded into one matrix."""
    rng, library = np.random.default_rng(0), pool("cie224")
    readings = (library.values @ rig.optics.weights(library.wavelength_nm).T).T.astype(np.float32)
    cube = readings[:, rng.integers(len(library), size=(SIDE_PX, SIDE_PX))].copy(order="C")
    linear = bandrig.calibrate(None, None, rig=rig, estimator="pinv").calibration
    to_xyz = (Colorimeter(linear.wavelength_nm).to_xyz @ linear.estimator.matrix).T.astype(np.float32)

    def peer():
        return util.img_as_ubyte(color.xyz2rgb((cube.reshape(6, -1).T @ to_xyz).reshape(SIDE_PX, SIDE_PX, 3)))

    assert np.abs(linear.srgb(cube).astype(int) - peer()).max() <= 2
    yield race("Cube to 8-bit sRGB, 4.2 Mpx", "scikit-image", lambda: linear.srgb(cube), peer, 3)


def batched_inverses(problem, subsets):
    covariance, yields = problem.matrices()
    for batch in np.array_split(subsets, len(subsets) // 2000):
        square = batch[:, :, None], batch[:, None]
        np.einsum("sij,sij->s", np.linalg.inv(covariance[square]), yields[square])


def filter_problem(rig, centres):
    library, parts = pool(None), bandpasses(np.linspace(400, 700, centres), [20, 60]).parts
    responses = Fitting(rig.optics, leds=False, band_ms=100).responses(parts, library)
    return SquaredError.of(responses, library, library.wavelength_nm, "spectral")


def filter_rows(rig):
    """The peer is timed on a part of the subsets, listed beforehand, and its time is scaled to them all."""
    small, large = filter_problem(rig, 20), filter_problem(rig, 50)
    subsets = np.array(list(islice(combinations(range(40), 6), PEER_SUBSETS)))
    ours, peer = lambda: exhaustive(small, 6, 10), lambda: batched_inverses(small, subsets)
    row = race("Best 6 of 40 filters, exhaustive", "Batched inverses", ours, peer, 30)
    row.peer_s *= comb(40, 6) / PEER_SUBSETS
    yield row
    start = time.perf_counter()
    exhaustive(large, 6, 10)
    yield Row("Best 6 of 100 filters, proven", "The limit of 30 s", time.perf_counter() - start, PROOF_LIMIT_S, 1)


def rows():
    rig = bandrig.load_rig("wideband")
    yield from srgb_rows(rig)
    yield from filter_rows(rig)
