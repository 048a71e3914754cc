import imagecodecs
import numpy as np
import pytest
import tifffile
from formats_support import described_cube, pixels, planted
from PIL import Image

from bandrig import InputError, open_cube, save_cube

TRUTH = planted()


def fill(folder, names, bands=TRUTH):
    for name, band in zip(names.split(), bands, strict=True):
        Image.fromarray(band).save(folder / name)
    return folder


@pytest.mark.parametrize(
    ("names", "wavelengths"),
    [
        ("b1.png b2.png b10.png", None),
        ("IMG_0450.tif IMG_0500.tif IMG_0550.tif", None),
        ("frame451.tif frame452.tif frame453.tif", None),
        ("a_400_500.png a_410_510.png a_420_520.png", None),
        ("450.png 550.png 1000.png", [450, 550, 1000]),
        ("vase2_365nm_12ms.TIF vase2_532.5nm_9ms.tiff vase2_1050nm_80ms.tif", [365, 532.5, 1050]),
        ("365_uv.png 450_vis.png 850_ir.png", [365, 450, 850]),
    ],
)
def test_order_is_natural_and_wavelengths_are_never_guessed(tmp_path, names, wavelengths):
    cube = open_cube(fill(tmp_path, names))
    np.testing.assert_array_equal(cube.data, TRUTH, strict=True)
    np.testing.assert_equal(cube.wavelength_nm, wavelengths)


def test_strays_are_left_out_and_named(tmp_path, caplog):
    fill(tmp_path, "v_01.png v_02.png v_03.png")
    fill(tmp_path, "dark.png white.png", TRUTH[:2])
    fill(tmp_path, "v_RGB.bmp", np.zeros((1, 10, 12), "u1"))
    (tmp_path / "._v_01.png").write_text("a resource fork")
    (tmp_path / "Thumbs.db").touch()
    np.testing.assert_array_equal(pixels(tmp_path), TRUTH)
    assert "dark.png, v_RGB.bmp, white.png" in caplog.text


def test_two_series_need_a_pattern(tmp_path):
    fill(tmp_path, "object_450nm.tif object_550nm.tif object_650nm.tif")
    fill(tmp_path, "white_450nm.tif white_550nm.tif white_650nm.tif", TRUTH + 1)
    with pytest.raises(InputError, match=r"more than one series.*--band-files"):
        open_cube(tmp_path)
    np.testing.assert_array_equal(pixels(tmp_path, band_files="white_*"), TRUTH + 1)


def test_a_gap_in_the_numbering_is_pointed_out(tmp_path, caplog):
    open_cube(fill(tmp_path, "b1.png b2.png b3.png b4.png b6.png", planted((5, 4, 4))))
    assert "skips from 4 to 6" in caplog.text


@pytest.mark.parametrize("odd", [TRUTH[1, :5], TRUTH[1].astype("u1")])
def test_bands_of_another_size_or_depth_are_refused(tmp_path, odd):
    with pytest.raises(InputError, match=r"b2\.png is.*one size and depth"):
        open_cube(fill(tmp_path, "b1.png b2.png b3.png", [TRUTH[0], odd, TRUTH[2]]))


def test_grey_saved_as_colour_keeps_its_16_bits(tmp_path):
    for number, band in enumerate(TRUTH):
        (tmp_path / f"{number}.png").write_bytes(imagecodecs.png_encode(np.dstack([band] * 3)))
    np.testing.assert_array_equal(pixels(tmp_path), TRUTH, strict=True)
    (tmp_path / "1.png").write_bytes(imagecodecs.png_encode(np.dstack(TRUTH)))
    with pytest.raises(InputError, match="colour image"):
        pixels(tmp_path)


def test_a_palette_of_greys_gives_its_levels(tmp_path):
    image = Image.fromarray(np.array([[0, 1, 2]], "u1"))
    image.putpalette([200] * 3 + [7] * 3 + [90] * 3)
    image.save(tmp_path / "b.png")
    assert pixels(tmp_path / "b.png").tolist() == [[[200, 7, 90]]]


@pytest.mark.parametrize("top", [4095, 65535])
def test_pgm_counts_are_not_stretched(tmp_path, top):
    (tmp_path / "b.pgm").write_bytes(f"P5\n12 10\n{top}\n".encode() + TRUTH[2].astype(">u2").tobytes())
    np.testing.assert_array_equal(pixels(tmp_path / "b.pgm"), TRUTH[2:])


def test_a_truncated_picture_is_refused_on_opening(tmp_path):
    fill(tmp_path, "b1.png b2.png b3.png")
    (tmp_path / "b2.png").write_bytes((tmp_path / "b2.png").read_bytes()[:60])
    with pytest.raises(InputError, match=r"b2\.png is damaged"):
        open_cube(tmp_path)


def test_our_folder_is_plain_tiffs_in_order(tmp_path):
    cube = described_cube()
    save_cube(cube, tmp_path / "bands")
    files = sorted((tmp_path / "bands").glob("*.tif"))
    np.testing.assert_array_equal([tifffile.imread(file) for file in files], cube.data)
    files[1].unlink()
    with pytest.raises(InputError, match=files[1].name):
        open_cube(tmp_path / "bands")


def test_a_folder_without_one_cube_is_refused(tmp_path):
    with pytest.raises(InputError, match="holds no band images"):
        open_cube(tmp_path)
    for name in ("dark.npy", "white.npy"):
        np.save(tmp_path / name, TRUTH)
    with pytest.raises(InputError, match="several cubes"):
        open_cube(tmp_path)
