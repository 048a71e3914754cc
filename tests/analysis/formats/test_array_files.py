"""MAT and NumPy files, which do not say which axis holds the bands."""

import struct

import h5py
import numpy as np
import pytest
import scipy.io
from formats_support import AWKWARD_NAMES, damaged, described_cube, pixels, planted, refused_in_little_memory

from bandrig import InputError, open_cube, save_cube
from bandrig.analysis.formats.images import mat, mat73

TRUTH = planted((4, 20, 30), "f8")
BANDS_LAST = TRUTH.transpose(1, 2, 0)


@pytest.mark.parametrize("array", [TRUTH, BANDS_LAST, TRUTH[None], TRUTH.astype(">f4")], ids=range(4))
@pytest.mark.parametrize("order", "CF")
def test_an_evident_band_axis_is_taken(tmp_path, array, order):
    np.save(tmp_path / "c.npy", np.array(array, order=order))
    np.testing.assert_array_equal(pixels(tmp_path / "c.npy"), TRUTH)


@pytest.mark.parametrize("shape", [(31, 43, 580), (20, 20, 20), (145, 145, 200), (30, 4, 40)])
def test_a_plausible_band_axis_is_never_guessed(tmp_path, shape):
    array = planted(shape, "u1")
    np.save(tmp_path / "c.npy", array)
    with pytest.raises(InputError, match="--band-axis"):
        open_cube(tmp_path / "c.npy")
    for option, axis in (("first", 0), ("middle", 1), ("last", 2), (1, 1), (-1, 2)):
        np.testing.assert_array_equal(pixels(tmp_path / "c.npy", band_axis=option), np.moveaxis(array, axis, 0))


def test_the_number_of_wavelengths_settles_the_axis(tmp_path):
    np.save(tmp_path / "c.npy", planted((20, 25, 31)))
    assert open_cube(tmp_path / "c.npy", wavelength_nm="400-700:10").shape == (31, 20, 25)


@pytest.mark.parametrize(
    ("array", "cause"),
    [(np.array([{}]), "real numbers"), (TRUTH + 1j, "real numbers"), (np.ones((2, 2, 2, 2)), "needs 3 axes")],
)
def test_an_array_that_is_no_cube_is_refused(tmp_path, array, cause):
    np.save(tmp_path / "c.npy", array)
    with pytest.raises(InputError, match=cause):
        open_cube(tmp_path / "c.npy")


def test_headers_may_not_claim_terabytes(tmp_path):
    with (tmp_path / "c.npy").open("wb") as file:
        np.lib.format.write_array_header_1_0(file, {"descr": "<u2", "fortran_order": False, "shape": (3, 10**6, 10**6)})
    scipy.io.savemat(tmp_path / "c.mat", {"cube": BANDS_LAST.astype("u2")})
    sizes = struct.pack("<3i", 20, 30, 4), struct.pack("<3i", 10**6, 10**6, 3)
    (tmp_path / "c.mat").write_bytes((tmp_path / "c.mat").read_bytes().replace(*sizes))
    for name in ("c.npy", "c.mat"):
        with refused_in_little_memory("need [36],000,000,000,"):
            open_cube(tmp_path / name)


@pytest.mark.parametrize("packed", [False, True])
def test_the_cube_and_its_wavelengths_are_found_among_other_variables(tmp_path, packed):
    others = {"lbl": np.ones((20, 30)), "note": "vase", "settings": {"gain": 1}, "cells": np.array([1, "a"], object)}
    variables = {**others, "ref": BANDS_LAST, "wavelengths": [0.4, 0.5, 0.6, 0.7]}
    scipy.io.savemat(tmp_path / "c.mat", variables, do_compression=packed)
    cube = open_cube(tmp_path / "c.mat")
    np.testing.assert_array_equal(cube.data, TRUTH, strict=True)
    assert cube.wavelength_nm.tolist() == [400, 500, 600, 700]


def test_one_of_several_variables_must_be_named(tmp_path):
    scipy.io.savemat(tmp_path / "c.mat", {"rad": BANDS_LAST, "rgb": BANDS_LAST[..., :3]})
    with pytest.raises(InputError, match=r"rad \(20 × 30 × 4\), rgb.*--variable"):
        open_cube(tmp_path / "c.mat")
    with pytest.raises(InputError, match="Did you mean 'rad'"):
        open_cube(tmp_path / "c.mat", variable="Rad")
    np.testing.assert_array_equal(pixels(tmp_path / "c.mat", variable="rad"), TRUTH)


@pytest.mark.parametrize("options", [{}, {"chunks": (3, 7, 20), "compression": "gzip"}])
def test_version_7_3_is_read(tmp_path, monkeypatch, options):
    monkeypatch.setattr(mat73, "_SLAB_BYTES", 4000)
    with h5py.File(tmp_path / "c.mat", "w", userblock_size=512) as file:
        file.create_dataset("rad", data=BANDS_LAST.T, **options).attrs["MATLAB_class"] = np.bytes_("double")
        file["bands"] = [[400.0], [500], [600], [700]]
    with (tmp_path / "c.mat").open("r+b") as file:
        file.write(b"MATLAB 7.3 MAT-file".ljust(124) + b"\0\2IM")
    cube = open_cube(tmp_path / "c.mat")
    np.testing.assert_array_equal(cube.data, TRUTH)
    assert cube.wavelength_nm.tolist() == [400, 500, 600, 700]


def test_damage_to_packed_values_never_gives_other_values(tmp_path):
    scipy.io.savemat(tmp_path / "c.mat", {"cube": BANDS_LAST}, do_compression=True)
    whole, refused = (tmp_path / "c.mat").read_bytes(), 0
    for seed in range(100):
        (tmp_path / "c.mat").write_bytes(damaged(whole, seed))
        try:
            np.testing.assert_array_equal(pixels(tmp_path / "c.mat"), TRUTH)
        except InputError:
            refused += 1
    assert refused > 50


def test_scipy_and_numpy_read_ours(tmp_path):
    cube = described_cube()
    for name in ("c.mat", "c.npy"):
        save_cube(cube, tmp_path / name)
    np.testing.assert_array_equal(np.load(tmp_path / "c.npy"), cube.data, strict=True)
    read = scipy.io.loadmat(tmp_path / "c.mat", squeeze_me=True)
    np.testing.assert_array_equal(read["cube"], cube.data.transpose(1, 2, 0), strict=True)
    np.testing.assert_array_equal(read["flags"], cube.flags.transpose(1, 2, 0))
    assert (read["wavelength_nm"].tolist(), read["pixel_size_um"]) == ([460, 540.5, 680], 14)
    assert tuple(name.strip() for name in read["band_names"]) == AWKWARD_NAMES


def test_a_cube_too_large_for_version_5_is_written_as_7_3(tmp_path, monkeypatch):
    monkeypatch.setattr(mat, "VERSION_5_BYTES", 100)
    cube = described_cube()
    save_cube(cube, tmp_path / "c.mat")
    assert scipy.io.matlab.matfile_version(tmp_path / "c.mat") == (2, 0)
    with h5py.File(tmp_path / "c.mat") as file:
        np.testing.assert_array_equal(file["cube"][()].T, cube.data.transpose(1, 2, 0))
    read = open_cube(tmp_path / "c.mat")
    np.testing.assert_equal((read.data[:], read.flags[:], read.names), (cube.data, cube.flags, cube.names))
