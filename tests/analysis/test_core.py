import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import bandrig
from bandrig import Cube, InputError, Spectra
from bandrig.analysis.formats.output import new_file, new_folder
from bandrig.analysis.signature import Signature
from bandrig.analysis.spectral.spectra import interpolation_matrix


@given(st.integers(0, 1000))
def test_interpolation_matrix_is_np_interp(seed):
    rng = np.random.default_rng(seed)
    grid = np.sort(rng.uniform(400, 700, rng.integers(1, 20)))
    values, wanted = rng.random(grid.size), rng.uniform(350, 750, 30)
    np.testing.assert_allclose(interpolation_matrix(grid, wanted) @ values, np.interp(wanted, grid, values))


def test_spectra_sort_their_grid_and_never_fill_a_missing_range():
    spectra = Spectra([500, 400], [[0.5, 0.4]])
    assert spectra.resample([450]).values == pytest.approx(0.45)
    with pytest.raises(InputError, match="covers 400-500 nm"):
        spectra.resample([390, 450])


def test_cube_survives_a_file(tmp_path):
    data = np.arange(24, dtype=np.uint16).reshape(2, 3, 4)
    bandrig.save_cube(Cube(data, [400, 500], names=("µ", "b"), pixel_size_um=14, quantity="counts"), tmp_path / "c.h5")
    with bandrig.open_cube(tmp_path / "c.h5") as cube:
        np.testing.assert_array_equal(cube.data[:], data)
        assert (cube.names, cube.pixel_size_um, cube.quantity) == (("µ", "b"), 14, "counts")


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"wavelength_nm": [400, 520]}, "520"),
        ({"quantity": "reflectance"}, "quantity"),
        ({"exposure_ms": [1, 3]}, "ms"),
    ],
)
def test_signature_names_the_difference(change, cause):
    fields = {"wavelength_nm": [400, 500], "quantity": "counts", "exposure_ms": [1, 2]}
    signature = Signature.of(Cube(np.ones((2, 2, 2)), **fields))
    signature.require_match(Cube(np.ones((2, 5, 5)), **fields), "the model")
    with pytest.raises(InputError, match=cause):
        signature.require_match(Cube(np.ones((2, 2, 2)), **fields | change), "the model")


def test_a_failed_write_leaves_no_half_file_and_harms_no_old_one(tmp_path):
    old = tmp_path / "old.txt"
    old.write_text("old")
    with pytest.raises(OSError, match="disk"), new_file(old, force=True) as staged:
        staged.write_text("half")
        raise OSError("disk")
    with pytest.raises(OSError, match="disk"), new_folder(tmp_path / "out") as staged:
        (staged / "half.txt").write_text("half")
        raise OSError("disk")
    assert list(tmp_path.iterdir()) == [old]
    assert old.read_text() == "old"
