import h5py
import numpy as np
import pytest
from formats_support import AWKWARD_NAMES, CUBE_OUTPUTS, described_cube, planted

from bandrig import open_cube, read_spectra, save_cube
from support import run


def test_a_cube_passes_through_every_format(tmp_path):
    cube, source = described_cube(), tmp_path / "start.h5"
    save_cube(cube, source)
    for number, name in enumerate([*CUBE_OUTPUTS[::-1], "end.h5"]):
        target = tmp_path / str(number) / name
        said = run("convert", source, target, "--json").json
        assert (said["kind"], said["shape"], said["wavelength_nm"]) == ("cube", [3, 10, 12], [460, 540.5, 680])
        source = target
    with open_cube(source) as read:
        np.testing.assert_equal((read.data[:], read.flags[:], read.fwhm_nm), (cube.data, cube.flags, cube.fwhm_nm))
        assert (read.names, read.pixel_size_um, read.quantity) == (AWKWARD_NAMES, 14, "reflectance")


def test_our_own_file_loses_nothing(tmp_path):
    save_cube(described_cube(), tmp_path / "a.h5")
    with h5py.File(tmp_path / "a.h5", "r+") as file:
        file["references/white"] = planted()
    run("convert", tmp_path / "a.h5", tmp_path / "b.h5")
    assert (tmp_path / "a.h5").read_bytes() == (tmp_path / "b.h5").read_bytes()
    run(
        "convert", tmp_path / "a.h5", tmp_path / "a.h5", "--pixel-size-um", 7, "--wavelengths", "400,500,600", "--force"
    )
    with h5py.File(tmp_path / "a.h5") as file:
        np.testing.assert_array_equal(file["references/white"], planted())
        assert (file.attrs["pixel_size_um"], file["wavelength_nm"][0]) == (7, 400)


def test_options_settle_what_the_file_leaves_open(tmp_path):
    np.save(tmp_path / "c.npy", planted((5, 5, 4)))
    assert "--band-axis" in run("convert", tmp_path / "c.npy", tmp_path / "c.h5", status=2).err
    ran = run("convert", tmp_path / "c.npy", tmp_path / "c.h5", "--band-axis", "last", "--wavelengths", "400-700:100")
    assert "4 bands of 5 rows by 5 columns, 400-700 nm" in ran.out
    assert "--force" in run("convert", tmp_path / "c.npy", tmp_path / "c.h5", "--band-axis", "last", status=2).err


def test_spectra_go_to_cgats_and_back(tmp_path):
    (tmp_path / "a.csv").write_text("nm;black\n400;1,5\n500;2,5\n")
    assert "--unit" in run("convert", tmp_path / "a.csv", tmp_path / "a.cgats", status=2).err
    run("convert", tmp_path / "a.csv", tmp_path / "a.cgats", "--unit", "percent")
    assert run("convert", tmp_path / "a.cgats", tmp_path / "b.csv", "--json").json["names"] == ["black"]
    assert read_spectra(tmp_path / "b.csv").values.tolist() == [[0.015, 0.025]]


@pytest.mark.parametrize(
    ("source", "output", "cause"),
    [
        ("c.npy", "c.csv", "A cube cannot be written as"),
        ("s.csv", "s.h5", "Spectra cannot be written as"),
        ("lost.hdr", "c.h5", "does not exist"),
        ("c.raw", "c.h5", "without its ENVI header"),
        ("c.npz", "c.h5", "not a kind of cube"),
    ],
)
def test_an_impossible_conversion_is_explained(tmp_path, source, output, cause):
    np.save(tmp_path / "c.npy", planted())
    np.savez(tmp_path / "c.npz", planted())
    planted().tofile(tmp_path / "c.raw")
    (tmp_path / "s.csv").write_text("nm,a\n400,0.1\n500,0.2\n")
    assert cause in run("convert", tmp_path / source, tmp_path / output, status=2).err
    assert not (tmp_path / output).exists()
