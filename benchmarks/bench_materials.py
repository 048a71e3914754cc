"""Classifying, matching and unmixing against scikit-learn, Spectral Python and SciPy, and `pca` as a whole process.

Each peer is handed its pixels already in the order that it wants. The two slowest peers are timed on a part of the
image, and their time is scaled to the whole.
"""

import subprocess
import sys
import tempfile
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
import spectral
from commands import BANDRIG, ENVIRONMENT
from harness import CUBE_SHAPES, Row, race, synthetic_cube
from scipy.optimize import nnls
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis

from bandrig import Cube, match, save_cube, unmix
from bandrig.analysis.materials import label_pixels, train_classifier

CLASSES = 10
BARE_PCA = """
import h5py, numpy
from sklearn.decomposition import PCA
cube = h5py.File("cube.h5")["cube"][:]
pixels = cube.reshape(len(cube), -1).T
numpy.save("scores.npy", PCA(3, svd_solver="covariance_eigh").fit_transform(pixels).astype("float32"))
"""


def smooth_spectra(count, bands, rng):
    steps = rng.standard_normal((count, bands)).cumsum(axis=1)
    return 0.5 + 0.4 * np.tanh(steps / 3)


def classify_row(rng):
    bands, side, _ = CUBE_SHAPES["medium"]
    truth = rng.integers(CLASSES, size=(side // 32, side // 32), dtype=np.uint8).repeat(32, 0).repeat(32, 1)
    cube = smooth_spectra(CLASSES, bands, rng).astype(np.float32).T.take(truth, axis=1)
    cube += 0.02 * rng.standard_normal(cube.shape, np.float32)
    labels = np.zeros_like(truth)
    for top in range(8, 256, 32):
        for left in range(8, 256, 32):
            labels[top : top + 5, left : left + 5] = truth[top, left] + 1
    pixels, known = np.ascontiguousarray(cube.reshape(bands, -1).T), np.flatnonzero(labels)

    def ours():
        return label_pixels(cube, train_classifier(cube, labels, neighbours=False)).labels

    def peer():
        model = LinearDiscriminantAnalysis(solver="lsqr", shrinkage="auto").fit(pixels[known], labels.ravel()[known])
        odds = model.predict_proba(pixels)
        return model.classes_[odds.argmax(axis=1)], odds.max(axis=1)

    assert np.mean(ours().ravel() == peer()[0]) > 0.999
    return race(
        f"Learning {CLASSES} classes; each pixel's class and confidence, medium", "scikit-learn's LDA", ours, peer, 3, 3
    )


def angle_row(rng):
    cube, share = synthetic_cube(CUBE_SHAPES["medium"]).astype(np.float32), 32
    library = smooth_spectra(200, len(cube), rng)
    part = np.ascontiguousarray(np.moveaxis(cube[:, : cube.shape[1] // share], 0, -1))

    def ours():
        return match(cube, library, metric="angle", limit=2).labels

    def peer():
        return spectral.spectral_angles(part, library).argmin(axis=2)

    assert np.mean(ours()[: len(part)] == peer() + 1) > 0.999
    row = race("The least spectral angle to 200 spectra, medium", "Spectral Python", ours, peer, 5, 2)
    return replace(row, peer_s=row.peer_s * share, peer_mb=None)


def unmix_row(rng):
    spectra, share = smooth_spectra(5, 16, rng), 50
    cube = np.tensordot(spectra.T, rng.dirichlet([0.5] * 5, (1000, 1000)).transpose(2, 0, 1), 1)
    cube = (cube + 0.01 * rng.standard_normal(cube.shape)).astype(np.float32)
    # A heavy row of ones makes the amounts sum to one.
    matrix, part = np.vstack([spectra.T, np.full(5, 1e4)]), cube[:, : 1000 // share].reshape(16, -1)
    rows = np.column_stack([part.T, np.full(part.shape[1], 1e4)])

    def ours():
        return unmix(cube, spectra).abundance

    def peer():
        return np.array([nnls(matrix, row)[0] for row in rows])

    assert np.allclose(ours()[:, : 1000 // share].reshape(5, -1).T, peer(), atol=1e-5)
    job = "Amounts of 5 endmembers that are not negative and sum to one, and the residual, 16 × 1000²"
    row = race(job, "scipy.optimize.nnls", ours, peer, 40, 3)
    return replace(row, peer_s=row.peer_s * share, peer_mb=None)


def process_row():
    with tempfile.TemporaryDirectory() as folder:
        save_cube(Cube(synthetic_cube((23, 3001, 2803)), np.linspace(420, 860, 23)), Path(folder, "cube.h5"))
        lines, times = [[BANDRIG, "pca", "cube.h5", "-o", "pca", "--force"], [sys.executable, "-c", BARE_PCA]], []
        for line in lines * 3:
            start = time.perf_counter()
            subprocess.run(line, cwd=folder, env=ENVIRONMENT, check=True, capture_output=True)
            times.append(time.perf_counter() - start)
    job = "`pca` as a process with its report, 23 × 3001 × 2803"
    return Row(job, "A bare scikit-learn script", min(times[::2]), min(times[1::2]), 2)


def rows():
    for row in (classify_row, angle_row, unmix_row):
        yield row(np.random.default_rng(0))
    yield process_row()
