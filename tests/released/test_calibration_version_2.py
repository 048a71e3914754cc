"""A calibration of version 2, with a mixture, flare and a field angle, still gives the spectra that it first gave."""

from pathlib import Path

import numpy as np

import bandrig

HERE = Path(__file__).parent


def test_it_gives_the_same_spectra(tmp_path):
    cube, calibration = HERE / "version-1/cube.h5", HERE / "version-2/calibration.h5"
    result = bandrig.reconstruct(cube, calibration, tmp_path / "spectra.h5", denoise="off")
    with bandrig.open_cube(result.path) as spectra:
        before = np.load(HERE / "version-2/calibration-spectra.npy")
        np.testing.assert_allclose(spectra.data[:][:, ::4, ::4], before, atol=2e-4)
