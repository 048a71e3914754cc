"""What holds for every cube format."""

import dataclasses
import shutil
import subprocess

import h5py
import numpy as np
import pytest
from formats_support import (
    CUBE_OUTPUTS,
    damaged,
    described_cube,
    memory_under,
    pixels,
    planted,
    refused_in_little_memory,
)
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays

from bandrig import Cube, InputError, open_cube, save_cube
from bandrig.analysis.formats.images import lazy, raw

every_format = pytest.mark.parametrize("name", CUBE_OUTPUTS)


def contents(folder):
    return {path.relative_to(folder): path.is_file() and path.read_bytes() for path in folder.rglob("*")}


@st.composite
def cubes(draw):
    shape = draw(arrays.array_shapes(min_dims=3, max_dims=3, max_side=5))
    dtype = draw(st.sampled_from(["u1", "i1", "u2", ">u2", "i2", "i4", "u4", "f2", "f4", ">f4", "f8", "?"]))

    def per_band(values):
        return draw(st.none() | st.lists(values, min_size=shape[0], max_size=shape[0]))

    letters = st.characters(exclude_categories=["Cs"], min_codepoint=1) | st.sampled_from("{},;=%# \n")
    return Cube(
        draw(arrays.arrays(dtype, shape)),
        per_band(st.integers(200_000, 2_500_000).map(lambda pm: pm / 1000)),
        per_band(st.integers(1, 300).map(float)),
        tuple(per_band(st.text(letters, min_size=1, max_size=8)) or ()),
        draw(st.sampled_from(["counts", "reflectance", "unknown"])),
        draw(st.sampled_from([None, 14.0, 0.325])),
        draw(st.none() | arrays.arrays("u1", shape)),
        full_scale=draw(st.sampled_from([None, 4095.0])),
        exposure_ms=per_band(st.floats(0.01, 1e4)),
        verdict=draw(st.sampled_from([None, "warn"])),
        simulated=draw(st.sampled_from([(), ("camera", "wheel")])),
        height_um=draw(st.none() | arrays.arrays("f4", shape[1:])),
        kinds=tuple(per_band(st.sampled_from(["reflectance", "luminescence", "transmittance"])) or ()),
        raking=tuple(per_band(st.booleans()) or ()),
        polarised=tuple(per_band(st.booleans()) or ()),
    )


@every_format
@given(cube=cubes())
def test_a_cube_comes_back_as_it_was_saved(tmp_path_factory, name, cube):
    path = tmp_path_factory.mktemp("trip") / name
    save_cube(cube, path)
    with open_cube(path) as read:
        for key in {field.name for field in dataclasses.fields(Cube)} - {"source", "on_close", "provenance"}:
            ours, theirs = getattr(read, key), getattr(cube, key)
            np.testing.assert_equal(np.asarray(ours[:]) if hasattr(ours, "shape") else ours, theirs, key)


@pytest.mark.parametrize("order", ["brc", "rbc", "rcb", "bcr", "cbr", "crb"])
@given(key=arrays.basic_indices((4, 7, 5)) | st.tuples(st.lists(st.integers(-4, 3), min_size=1), st.slices(7)))
def test_slicing_a_file_equals_slicing_an_array(order, key):
    truth, scratch = planted((4, 7, 5)), raw.Scratch()
    scratch.append([truth.transpose(["brc".index(axis) for axis in order])])
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(lazy, "BLOCK_BYTES", 90)
        patch.setattr(raw, "WORTH_SKIPPING", 10)
        np.testing.assert_array_equal(raw.raw_array(scratch, 0, truth.shape, "u2", order)[key], truth[key], strict=True)


@pytest.mark.parametrize("name", [name for name in CUBE_OUTPUTS[1:] if name != "c.mat"])
def test_memory_does_not_grow_with_the_cube(tmp_path, monkeypatch, name):
    truth = planted((8, 1024, 1024))
    np.save(tmp_path / "source.npy", truth)
    save_cube(described_cube(), tmp_path / "imports" / name)
    monkeypatch.setattr(lazy, "BLOCK_BYTES", 1 << 20)
    monkeypatch.setattr(raw, "SCRATCH_IN_MEMORY", 1 << 20)
    with memory_under(truth.nbytes / 2e6):
        save_cube(open_cube(tmp_path / "source.npy"), tmp_path / name)
        with open_cube(tmp_path / name) as cube:
            assert all(np.array_equal(cube.data[:, rows], truth[:, rows]) for rows in cube.row_tiles(1 << 19))


@every_format
def test_a_failed_write_leaves_nothing_and_harms_nothing(tmp_path, name):
    def fail(*_):
        raise OSError(28, "No space left on device")

    with pytest.raises(OSError, match="No space"):
        save_cube(described_cube(), tmp_path / name, progress=fail)
    assert not contents(tmp_path)
    save_cube(described_cube(), tmp_path / name)
    before = contents(tmp_path)
    with pytest.raises(InputError, match="already exists"):
        save_cube(Cube(planted()), tmp_path / name)
    with pytest.raises(OSError, match="No space"):
        save_cube(Cube(planted()), tmp_path / name, force=True, progress=fail)
    assert contents(tmp_path) == before


@every_format
def test_a_replaced_export_keeps_nothing_of_the_old_one(tmp_path, name):
    save_cube(described_cube(), tmp_path / name)
    save_cube(Cube(planted((2, 10, 12))), tmp_path / name, force=True)
    with open_cube(tmp_path / name) as cube:
        assert (cube.shape, cube.flags, cube.wavelength_nm) == ((2, 10, 12), None, None)
    assert len(list(tmp_path.glob("bands/*.tif"))) in (0, 2)


@every_format
def test_a_truncated_file_is_refused_on_opening(tmp_path, name):
    save_cube(Cube(planted((3, 60, 70))), tmp_path / name)
    largest = max((path for path in tmp_path.rglob("*.*")), key=lambda path: path.stat().st_size)
    largest.write_bytes(largest.read_bytes()[: largest.stat().st_size // 2])
    with pytest.raises(InputError, match="cut short"):
        open_cube(tmp_path / name)


@every_format
def test_a_newer_format_version_is_refused(tmp_path, monkeypatch, name):
    with monkeypatch.context() as patch:
        patch.setattr("bandrig.analysis.formats.images.description.FORMAT_VERSION", 3)
        save_cube(described_cube(), tmp_path / name)
    if name == "c.h5":
        with h5py.File(tmp_path / name, "r+") as file:
            file.attrs["format_version"] = 3
    with pytest.raises(InputError, match=r"format_version 3.*Upgrade"):
        open_cube(tmp_path / name)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("name", ["c.hdr", "c.ome.tif", "c.mat", "c.npy", "bands"])
@settings(max_examples=60)
@given(seed=st.integers(0, 10**6))
def test_a_damaged_file_opens_or_is_refused_by_name(tmp_path_factory, name, seed):
    folder = tmp_path_factory.mktemp("damage")
    save_cube(described_cube(), folder / name)
    files = sorted(folder.rglob("*.*"))
    victim = files[seed // 4 % len(files)]
    victim.write_bytes(damaged(victim.read_bytes(), seed))
    try:
        assert pixels(folder / name).ndim == 3
    except InputError as error:
        assert str(folder) in str(error)


@pytest.mark.parametrize("options", [{}, {"chunks": (1, 64, 64)}, {"chunks": (1, 64, 64), "compression": "gzip"}])
def test_our_file_may_not_claim_terabytes(tmp_path, options):
    save_cube(Cube(planted()), tmp_path / "c.h5")
    with h5py.File(tmp_path / "c.h5", "r+") as file:
        del file["cube"], file["checksums"]
        file.create_dataset("cube", (3, 10**6, 10**6), "u2", **options)
    with refused_in_little_memory("6,000,000,000,000 bytes"):
        open_cube(tmp_path / "c.h5")


def test_stock_readers_open_our_file(tmp_path):
    cube = described_cube()
    save_cube(cube, tmp_path / "c.h5")
    with h5py.File(tmp_path / "c.h5") as file:
        np.testing.assert_array_equal(file["cube"], cube.data)
        assert file.attrs["quantity"] == "reflectance"
    if not shutil.which("h5dump"):
        pytest.skip("h5dump is not installed")
    dump = subprocess.run(["h5dump", tmp_path / "c.h5"], capture_output=True, text=True, check=True)
    assert "460, 540.5, 680" in dump.stdout and "a,b}" in dump.stdout and not dump.stderr


@pytest.mark.parametrize("name", CUBE_OUTPUTS[1:])
def test_an_incomplete_cube_is_not_exported(tmp_path, name):
    with pytest.raises(InputError, match="incomplete"):
        save_cube(Cube(planted(), status="incomplete"), tmp_path / name)


def test_options_replace_what_the_file_says(tmp_path):
    save_cube(Cube(planted(), [400, 500, 600]), tmp_path / "c.hdr")
    cube = open_cube(tmp_path / "c.hdr", wavelength_nm="450-650:100", fwhm_nm=10, pixel_size_um=7, quantity="counts")
    assert cube.names == ("450 nm", "550 nm", "650 nm")
    assert (cube.fwhm_nm.tolist(), cube.pixel_size_um, cube.quantity) == ([10] * 3, 7, "counts")


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"wavelength_nm": "400,500"}, "3 bands, but 2 wavelengths"),
        ({"wavelength_nm": "0.4,0.5,0.6"}, "in nm"),
        ({"wavelength_nm": "400-700:7"}, "do not lead from 400 to 700"),
        ({"wavelength_nm": "blue"}, "not a wavelength"),
        ({"band_axis": "lats"}, "Did you mean 'last'"),
        ({"pixel_size_um": 0}, "above zero"),
    ],
)
def test_a_wrong_option_is_refused(tmp_path, options, cause):
    save_cube(Cube(planted()), tmp_path / "c.hdr")
    with pytest.raises(InputError, match=cause):
        open_cube(tmp_path / "c.hdr", **options)


def test_an_option_without_effect_is_refused(tmp_path):
    save_cube(Cube(planted()), tmp_path / "c.hdr")
    with pytest.raises(InputError, match="Leave out --band-axis"):
        open_cube(tmp_path / "c.hdr", band_axis="last")


def test_a_file_replaced_while_open_is_not_read_as_the_old_one(tmp_path):
    np.save(tmp_path / "c.npy", planted())
    cube = open_cube(tmp_path / "c.npy")
    np.save(tmp_path / "c.npy", planted(dtype="f8"))
    with pytest.raises(InputError, match="changed since"):
        cube.data[0]
