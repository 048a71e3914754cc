"""What a cube's file or array states is used, and what is no cube is not read as one."""

import json
import struct
from pathlib import Path

import numpy as np
import pytest
import scipy.io
import spectral.io.envi
import tifffile
import xarray
from formats_support import described_cube, pixels, planted, write_envi
from PIL import Image, ImageOps

import bandrig
from bandrig import Cube, InputError, open_cube, save_cube
from bandrig.analysis.signature import Signature
from support import run, shared

TRUTH = planted((4, 14, 16))
NM = [450, 500, 550, 600]


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch, caplog):
    monkeypatch.chdir(tmp_path)
    caplog.set_level("INFO", "bandrig")


def folder(names):
    Path("vase").mkdir()
    for name, band in zip(names, TRUTH, strict=True):
        tifffile.imwrite(f"vase/vase_{name}.tif", band)
    return open_cube("vase")


@pytest.mark.parametrize("form", ["{}ms", "{} ms", "{}us", "exp{}", "ISO{}", "{}mA"])
def test_a_number_of_another_kind_is_no_wavelength(form):
    numbers = {"blue": 800, "green": 450, "nir": 600, "red": 320}
    cube = folder([f"{colour}_{form.format(number)}" for colour, number in numbers.items()])
    assert cube.wavelength_nm is None and cube.names[0].startswith("blue")
    if form == "{}ms":
        assert cube.names == tuple(numbers) and cube.exposure_ms.tolist() == list(numbers.values())


def test_wavelengths_from_bare_numbers_are_announced(caplog):
    assert folder([f"{nm}_{1000 - nm}ms" for nm in NM]).wavelength_nm.tolist() == NM
    assert "taken for nm" in caplog.text


@pytest.mark.parametrize("key", ["wavelengths", "Wavelength", "wavelength (nm)"])
def test_envi_wavelengths_under_another_spelling(key):
    assert open_cube(write_envi("a", TRUTH, f"{key} = {{450, 500, 550, 600}}")).wavelength_nm.tolist() == NM


def test_envi_slips_are_queried_but_a_wheels_order_is_not(caplog):
    for typed in (4721, 47.21):
        with pytest.raises(InputError, match=f"{typed} between 461.1 and 479.3"):
            open_cube(write_envi("a", TRUTH, f"wavelength = {{452.1, 461.1, {typed}, 479.3}}"))
    open_cube(write_envi("a", TRUTH, "wavelength = {630, 460, 540, 850}"))
    assert not caplog.text


@pytest.mark.parametrize("kind", ["HFA", "TIFF", "ENVI Meta File"])
def test_a_header_of_another_format_is_refused(kind):
    with pytest.raises(InputError, match="not flat binary"):
        open_cube(write_envi("a", TRUTH, f"file type = {kind}"))


@pytest.mark.parametrize(
    "line",
    ["tint = 20", "tint1 = 20.000", ";Exposure (ms) = 20", "integration time = 20", "exposure time = 0.02 s"],
)
def test_envi_exposures(line):
    assert open_cube(write_envi("a", TRUTH, line)).exposure_ms.tolist() == [20] * 4


def test_ome_exposures():
    planes = {"ExposureTime": [0.01, 0.02, 0.03, 0.04]}
    tifffile.imwrite("a.ome.tif", TRUTH, photometric="minisblack", metadata={"axes": "CYX", "Plane": planes})
    np.testing.assert_allclose(open_cube("a.ome.tif").exposure_ms, [10, 20, 30, 40])


@pytest.mark.parametrize("turned", [False, True])
def test_a_matrix_of_pixels_is_an_image_in_column_order(caplog, turned):
    matrix = TRUTH.reshape(4, -1, order="F")
    others = {"nRow": 14, "nCol": 16, "S_GT": np.zeros((14, 16, 3)), "M": np.ones((4, 3))}
    scipy.io.savemat("a.mat", {"Y": matrix.T if turned else matrix, **others})
    np.testing.assert_array_equal(pixels("a.mat"), TRUTH)
    assert "taken to be Y" in caplog.text


def test_public_unmixing_scenes():
    for name, shape in {"Samson.mat": (156, 95, 95), "jasperRidge2_R198.mat": (198, 100, 100)}.items():
        path = shared(f"cubes/unmixing/{name}")
        np.testing.assert_array_equal(pixels(path), scipy.io.loadmat(path)["Y"].reshape(shape, order="F"))


@pytest.mark.parametrize("preview", [np.zeros((14, 16), "u1"), np.zeros((7, 8, 3), "u1")])
@pytest.mark.parametrize("bands", [1, 4])
def test_a_preview_page_is_no_band(caplog, preview, bands):
    with tifffile.TiffWriter("a.lsm") as file:
        for page in (preview, *TRUTH[:bands]):
            file.write(page, metadata=None)
    np.testing.assert_array_equal(pixels("a.lsm"), TRUTH[:bands])
    assert "preview" in caplog.text


@pytest.mark.parametrize("dtype", [bool, "u1"])
def test_a_mask_selects_what_viewers_show_as_white(dtype):
    stored = np.full((14, 16), 255).astype(dtype)
    stored[:8, :8] = 0
    tifffile.imwrite("mask.tif", stored, photometric="miniswhite", metadata=None)
    assert np.count_nonzero(Image.open("mask.tif").convert("L")) == 64
    np.save("c.npy", np.random.default_rng(0).random((3, 14, 16)))
    assert "64 pixels used" in run("pca", "c.npy", "--mask", "mask.tif", "-o", "out").out


@pytest.mark.parametrize("imagej", [False, True])
def test_a_mask_from_tifffile_or_imagej_keeps_its_values(caplog, imagej):
    values = (TRUTH[0] < 9).astype("u1" if imagej else bool)
    tifffile.imwrite("mask.tif", values, photometric="miniswhite", imagej=imagej)
    assert pixels("mask.tif").sum() == 9 and "Viewers show" in caplog.text


@pytest.mark.parametrize("orientation", range(1, 9))
@pytest.mark.parametrize("name", ["a.tif", "a.png"])
def test_orientation_is_applied_as_pillow_does(orientation, name):
    exif = Image.Exif()
    exif[274] = orientation
    Image.fromarray(TRUTH[0]).save("a.png", exif=exif)
    tifffile.imwrite("a.tif", TRUTH[0], extratags=[(274, "H", 1, orientation)])
    shown = np.asarray(ImageOps.exif_transpose(Image.open("a.png")))
    np.testing.assert_array_equal(pixels(name)[0], shown)
    np.testing.assert_array_equal(open_cube(name).data[0, 3:5], shown[3:5])


@pytest.mark.parametrize("name", ["a.tif", "a.png"])
def test_transparent_pixels_have_no_value(name):
    rgba = np.moveaxis(TRUTH, 0, -1).astype("u1") | 1
    rgba[2, 3, 3] = 0
    Image.fromarray(rgba).save(name)
    read = pixels(name)
    assert len(read) == 3 and np.argwhere(np.isnan(read).any(axis=0)).tolist() == [[2, 3]]


def test_no_data_counts_in_a_folder():
    Path("f").mkdir()
    for index, band in enumerate(TRUTH):
        tifffile.imwrite(f"f/{index}.tif", band, extratags=[(42113, "s", 0, "0")])
    assert np.isnan(pixels("f")).sum() == 1


def test_ndtiff_channels_are_named_by_the_index():
    Path("s").mkdir()
    names, summary = ["630nm", "460nm", "540nm"], json.dumps({"PixelSize_um": 14.0}).encode()
    content = bytearray(b"II*\0" + bytes(4) + struct.pack("<5I", 483729, 3, 3, 2355492, len(summary)) + summary)
    link, index = 4, b""
    for name, band in zip(names, TRUTH, strict=False):
        content += bytes(len(content) % 2)
        content[link : link + 4] = struct.pack("<I", len(content))
        start, notes = len(content) + 2 + 9 * 12 + 4, b'{"Exposure": 10}'
        tags = {256: 16, 257: 14, 258: 16, 262: 1, 273: start, 277: 1, 278: 14, 279: band.nbytes}
        content += struct.pack("<H", 9) + b"".join(struct.pack("<HHII", tag, 4, 1, tags[tag]) for tag in tags)
        content += struct.pack("<HHII", 51123, 2, len(notes), start + band.nbytes)
        link = len(content)
        content += bytes(4) + band.tobytes() + notes
        for text in (json.dumps({"channel": name}).encode(), b"s_NDTiffStack.tif"):
            index += struct.pack("<I", len(text)) + text
        index += struct.pack("<8I", start, 16, 14, 1, 0, start + band.nbytes, len(notes), 0)
    Path("s/s_NDTiffStack.tif").write_bytes(content)
    Path("s/NDTiff.index").write_bytes(index)
    cube = open_cube("s")
    assert (cube.wavelength_nm.tolist(), cube.exposure_ms.tolist()) == ([630, 460, 540], [10] * 3)
    np.testing.assert_array_equal(cube.data[:], TRUTH[:3])


@pytest.mark.parametrize("options", [{"metadata": None}, {}, {"imagej": True}, {"ome": True}, {"compression": "zlib"}])
def test_a_tiff_that_is_cut_anywhere_is_refused_or_whole(monkeypatch, options):
    # Nothing may hang on what tifffile logs.
    monkeypatch.setattr("logging.root.manager.disable", 50)
    tifffile.imwrite("a.tif", TRUTH, photometric="minisblack", **options)
    content, refused = Path("a.tif").read_bytes(), 0
    for length in range(0, len(content), 127):
        Path("b.tif").write_bytes(content[:length])
        try:
            np.testing.assert_array_equal(pixels("b.tif"), TRUTH, str(length))
        except InputError:
            refused += 1
    assert refused > 10


def python_forms():
    last = np.moveaxis(TRUTH, 0, -1)
    spectral.io.envi.save_image("s.hdr", last, metadata={"wavelength": NM})
    image = spectral.io.envi.open("s.hdr")
    labelled = xarray.DataArray(last, {"wavelength": ("wavelength", np.divide(NM, 1000))}, ("y", "x", "wavelength"))
    return [
        last,
        image,
        image.load(),
        labelled,
        labelled.transpose("x", "wavelength", "y"),
        labelled.to_dataset(name="a"),
    ]


def test_python_forms_are_read_like_files(caplog):
    for index, form in enumerate(python_forms()):
        with open_cube(form) as cube:
            np.testing.assert_array_equal(cube.data[:], TRUTH)
            assert index == 0 or cube.wavelength_nm.tolist() == NM
    assert "taken to be its last axis" in caplog.text


def test_pca_is_the_same_for_every_form_and_a_mask_counts():
    data = np.random.default_rng(0).random((4, 14, 16)) * [[[1]], [[2]], [[3]], [[9]]]
    expected, last = bandrig.pca(data).loadings, np.moveaxis(data, 0, -1)
    for form in (last, xarray.DataArray(last, dims=("y", "x", "band"))):
        np.testing.assert_allclose(bandrig.pca(form).loadings, expected)
    spoilt = data.copy()
    spoilt[0, :3] = 1e6
    masked = bandrig.pca(np.ma.masked_greater(spoilt, 1e5))
    np.testing.assert_allclose(masked.loadings, bandrig.pca(Cube(data[:, 3:])).loadings, atol=1e-6)


def test_an_array_that_leaves_its_bands_in_doubt_is_refused():
    with pytest.raises(InputError, match="band_axis"):
        bandrig.pca(planted((12, 12, 20)))
    assert open_cube(planted((12, 12, 20)), band_axis="last").shape == (20, 12, 12)


def test_a_part_of_our_xarray_keeps_its_own_flags_and_wavelengths():
    cube = described_cube()
    part = open_cube(cube.to_xarray().isel(band=[2, 0], x=slice(2, 9)).transpose("y", "x", "band"))
    assert (part.wavelength_nm.tolist(), part.quantity) == ([680, 460], "reflectance")
    np.testing.assert_array_equal(part.flags[:], cube.flags[[2, 0], :, 2:9])


def test_bands_are_taken_lazily_with_what_is_known_of_them():
    cube = Cube(TRUTH, NM, kinds=("reflectance", "luminescence", "reflectance", "reflectance"), raking=(0, 0, 1, 0))
    save_cube(cube, "c.h5")
    with open_cube("c.h5") as stored:
        plain = stored.take(stored.plain_bands[::-1])
        assert plain.wavelength_nm.tolist() == [600, 450] and plain.plain_bands == (0, 1)
        np.testing.assert_array_equal(plain.data[:, 2:5], TRUTH[[3, 0], 2:5])


def test_a_signature_tells_apart_bands_of_one_wavelength():
    def cube(*names, **marks):
        return Cube(TRUTH[:3], [450, 540, 540], names=names, **marks)

    signature = Signature.of(cube("a", "halogen", "led"))
    signature.require_match(cube("blue", "halogen", "led"), "the model")
    for other in (cube("a", "led", "halogen"), cube("a", "halogen", "led", polarised=(0, 0, 1))):
        with pytest.raises(InputError, match="The model is for"):
            signature.require_match(other, "the model")
