"""The slips of someone who analyses files from other software."""

import h5py
import numpy as np
import pytest
import scipy.io
import tifffile
from PIL import Image

from bandrig import Cube, open_cube, regress, save_cube
from support import run, shared

TRUTH = np.random.default_rng(3).random((3, 20, 24))
DARK, WHITE = np.full(TRUTH.shape, 60.0), np.full(TRUTH.shape, 3060.0)
PARTS = {"raw": DARK + TRUTH * (WHITE - DARK), "dark": DARK, "white": WHITE}


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def typed(line, status=0):
    return run(*line.split(), status=status)


def assert_corrected(line, truth=TRUTH, atol=1e-6):
    typed(f"correct {line} -o out.h5 --force")
    with open_cube("out.h5") as cube:
        np.testing.assert_allclose(cube.data[:], truth, atol=atol)


@pytest.mark.parametrize(
    "line",
    [
        "correct raw.hdr --white white.h5 -o raw.hdr",
        "correct raw.img --white white.h5 -o raw.hdr",
        "correct raw.hdr --white white.h5 -o raw.img",
        "correct raw.hdr --white white.h5 -o white.h5",
        "convert raw.img raw.hdr",
        "convert bands bands",
        "convert s.csv#a s.csv",
        "info white.h5 --report white.h5",
    ],
)
def test_force_never_replaces_an_input(tmp_path, line):
    for name, part in {"raw.hdr": "raw", "white.h5": "white", "bands": "raw"}.items():
        save_cube(Cube(PARTS[part]), name)
    (tmp_path / "s.csv").write_text("nm,a,b\n400,0.1,0.3\n500,0.2,0.4\n")
    before = {file: file.read_bytes() for file in tmp_path.rglob("*.*")}
    assert "is an input" in typed(f"{line} --force", 2).err
    assert before == {file: file.read_bytes() for file in tmp_path.rglob("*.*")}


def test_a_folder_of_results_never_replaces_the_y_in_it(tmp_path):
    np.save("c.npy", TRUTH)
    Image.fromarray(TRUTH[0] > 0.5).save("labels.png")
    before = (tmp_path / "labels.png").read_bytes()
    assert "labels.png is an input" in typed("regress c.npy --y labels.png -o . --force", 2).err
    assert (tmp_path / "labels.png").read_bytes() == before and not (tmp_path / "model.yaml").exists()


def test_references_may_share_a_mat_file_with_the_cube():
    scipy.io.savemat("all.mat", {name: np.moveaxis(part, 0, -1) for name, part in PARTS.items()})
    assert_corrected("all.mat --variable raw --dark all.mat#dark --white all.mat#white")
    assert "also holds the cube" in typed("correct all.mat --variable raw --white all.mat -o no.h5", 2).err


def test_references_may_share_a_folder_with_the_cube(tmp_path):
    (tmp_path / "day").mkdir()
    for name, part in PARTS.items():
        for nm, band in zip((450, 550, 650), part, strict=True):
            tifffile.imwrite(f"day/{name}_{nm}nm.tif", band)
    assert_corrected("day --band-files raw_* --dark day#dark_* --white day#white_*")


def test_the_cubes_options_settle_only_what_a_reference_leaves_open():
    for name in ("raw", "white"):
        series = np.float32([0 * DARK, PARTS[name]])
        tifffile.imwrite(f"{name}.tif", series, imagej=True, metadata={"axes": "TCYX"})
    save_cube(Cube(DARK, [400, 500, 600]), "dark.tif")
    assert_corrected("raw.tif --time 2 --wavelengths 450,550,650 --dark dark.tif --white white.tif")


@pytest.mark.parametrize(
    ("line", "status", "cause"),
    [
        ("white.h5 --white raw.h5 --dark dark.h5", 2, "not swapped"),
        ("raw.h5 --white done.h5", 2, "counts are needed"),
        ("raw.h5 --white white.h5 --full-scale -1", 2, "cannot be -1"),
        ("raw.h5 --white white.h5 --full-scale 255", 3, "100% of the values are clipped"),
        ("raw.h5 --white white.h5", 0, "There is no dark"),
    ],
)
def test_an_unlikely_correction_is_named(line, status, cause):
    for name, part in PARTS.items():
        save_cube(Cube(part), f"{name}.h5")
    save_cube(Cube(TRUTH, quantity="reflectance"), "done.h5")
    assert cause in typed(f"correct {line} -o out.h5", status).err


def test_a_vendors_dark_line_corrects_a_scan():
    path = shared("formats/envi_headwall/darkReference.hdr")
    dark = np.fromfile(path.with_suffix(""), "<u2").reshape(978, 1, 1600)
    truth = np.broadcast_to(np.array([[0.25], [0.5]]), (978, 2, 1600))
    with open_cube(path) as vendors:
        save_cube(Cube(np.uint16(dark + 2000 * truth), vendors.wavelength_nm), "scan.bil")
        save_cube(Cube(dark + np.uint16(2000), vendors.wavelength_nm), "white.bil")
    run("correct", "scan.hdr", "--dark", path, "--white", "white.hdr", "-o", "out.h5")
    with open_cube("out.h5") as cube:
        assert np.array_equal(cube.data[:], truth)


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("regress c.npy --y y.jpg -o out", "JPEG"),
        ("pca c.npy --mask y.jpg -o out", "JPEG"),
        ("regress c.npy --y . -o out", "is a folder"),
        ("regress c.npy -o out", "--y is missing"),
        ("pca -o out", "CUBE is missing"),
        ("convert c.npy", "OUTPUT is missing"),
        ("pca c.npy --region 0:5, 0:5 -o out", "'0:5' belongs to no option"),
    ],
)
def test_a_slip_is_named(line, cause):
    np.save("c.npy", TRUTH)
    Image.fromarray(TRUTH[0] > 0.5).convert("L").save("y.jpg")
    assert cause in typed(line, 2).err


def test_labels_stored_as_floats_are_pointed_out(caplog):
    assert regress(TRUTH, np.floor(3 * TRUTH[0])).y_kind == "continuous"
    assert "3 values are labels" in caplog.text


def test_a_prediction_that_would_be_all_nan_is_refused(tmp_path):
    regress(TRUTH, TRUTH[0]).model().save("model.yaml")
    np.save("c.npy", TRUTH * np.array([1, np.nan, 1])[:, None, None])
    assert "Every pixel" in typed("predict c.npy --model model.yaml -o out", 2).err
    assert not (tmp_path / "out").exists()


def test_sparse_flags_take_little_room():
    flags = np.zeros((2, 700, 300), np.uint8)
    flags[1, 699, 299], flags[0, 3] = 4, 1
    save_cube(Cube(flags, flags=flags), "a.h5")
    with h5py.File("a.h5") as file:
        assert np.array_equal(file["flags"], flags) and file["flags"].id.get_storage_size() < flags.size / 100


def test_convert_takes_its_output_as_the_others_do():
    np.save("c.npy", TRUTH[:1, :1])
    assert "1 band of 1 row by 24 columns" in typed("convert c.npy --band-axis first -o c.h5").out
