import json
import logging
import re
from dataclasses import replace
from pathlib import Path

import imagecodecs
import numpy as np
import pytest
import tifffile
from conservation_support import BLUE, GREEN, PAINTS, RED, WAVELENGTHS, imaged
from PIL import Image
from scipy import ndimage

import bandrig
from bandrig import Cube, InputError
from bandrig.analysis.progress import silent
from bandrig.analysis.provenance import Provenance
from bandrig.analysis.rendering import look_of, offered
from bandrig.analysis.rendering.areas import given_areas
from bandrig.cli.main import main
from bandrig.report.figures.spectra import area_spectra
from support import shared


def srgb(light):
    return 1.055 * np.asarray(light) ** (1 / 2.4) - 0.055


def pixels(path):
    return tifffile.imread(path) / 65535 if path.suffix == ".tif" else np.asarray(Image.open(path))[..., :3] / 255


def colour_of(picture, paints, paint):
    return np.median(picture[: len(paints), : paints.shape[1]][paints == paint], axis=0)


@pytest.fixture(scope="module")
def painted():
    cube, paints = imaged(noise=0)
    return replace(cube, provenance=Provenance(object_id="Vase <1>", fields={"accession": "1987.12"})), paints


@pytest.mark.parametrize(("show", "bands"), [("irfc", [4, 3, 2]), ("uvfc", [2, 1, 0]), ("850,460,460", [4, 1, 1])])
def test_false_colours_are_the_conservators_on_a_fixed_scale(painted, tmp_path, show, bands):
    cube, paints = painted
    picture = pixels(bandrig.figure(cube, tmp_path / "a.tif", show, bare=True).path)
    for paint in (RED, BLUE, GREEN):
        assert colour_of(picture, paints, paint) == pytest.approx(srgb(PAINTS[paint, bands]), abs=2e-4)


@pytest.mark.parametrize("show", ["colour", "irfc", "620"])
def test_a_pigment_has_one_colour_in_the_whole_in_a_region_and_in_a_cropped_cube(painted, tmp_path, show):
    cube = painted[0]
    whole = pixels(bandrig.figure(cube, tmp_path / "a.png", show, bare=True).path)[90:110, 20:50]
    region = bandrig.figure(cube, tmp_path / "b.png", show, region="90:110,20:50", bare=True)
    crop = bandrig.figure(
        replace(cube, data=cube.data[:, 90:110, 20:50], noise=None), tmp_path / "c.png", show, bare=True
    )
    assert (pixels(region.path) == whole).all() and (pixels(crop.path) == whole).all()


def test_only_plain_reflectance_enters_colour(painted):
    cube = painted[0]
    more = Cube(
        np.concatenate([cube.data, 3 * cube.data[:3]]),
        [*WAVELENGTHS, 470, 530, 610],
        quantity="reflectance",
        kinds=("reflectance",) * 5 + ("luminescence", "transmittance", "reflectance"),
        raking=(False,) * 7 + (True,),
    )
    assert offered(more) == ["colour", "irfc", "uvfc", "luminescence"]
    for show in ("colour", "irfc", "uvfc"):
        assert (look_of(more, show).picture(more) == look_of(cube, show).picture(cube)).all()


@pytest.mark.parametrize("profile", ["srgb", "adobe-rgb", "prophoto"])
def test_a_tiff_has_the_same_colours_through_its_profile(painted, tmp_path, profile):
    cube, paints = painted
    path = bandrig.figure(cube, tmp_path / "a.tif", "irfc", profile=profile).path
    with tifffile.TiffFile(path) as file:
        page = file.pages.first
        stored, icc, described = page.asarray(), page.iccprofile, json.loads(page.description)
        assert page.resolution == pytest.approx((2540, 2540))
    # Little CMS, which knows nothing of our matrices, takes it back to sRGB.
    shown = (
        imagecodecs.cms_transform(
            stored, icc, imagecodecs.cms_profile("srgb"), intent=1, colorspace="rgb", outcolorspace="rgb"
        )
        / 65535
    )
    assert stored.dtype == np.uint16
    assert colour_of(shown, paints, RED) == pytest.approx(srgb(PAINTS[RED, [4, 3, 2]]), abs=0.004)
    past = Provenance.from_dict(described["provenance"])
    assert (past.object_id, past.fields, "figure" in past.history[-1]) == ("Vase <1>", {"accession": "1987.12"}, True)


@pytest.mark.parametrize("columns", [100, 1000])
def test_the_scale_bar_is_below_the_picture_and_has_its_stated_length(tmp_path, columns):
    cube = Cube(np.full((1, 40, columns), 0.2, np.float32), quantity="reflectance", pixel_size_um=2000 / columns)
    picture = pixels(bandrig.figure(cube, tmp_path / "a.png", "1").path)
    assert picture[:40, :columns] == pytest.approx(srgb(0.2), abs=0.003)
    marks, _ = ndimage.label(picture[40:, :, 0] < 0.3)
    bar = max(ndimage.find_objects(marks), key=lambda box: (marks[box] > 0).sum())
    assert (bar[1].stop - bar[1].start) * cube.pixel_size_um == pytest.approx(500, abs=1.1 * cube.pixel_size_um)


def test_a_pdf_keeps_every_pixel_and_its_provenance(painted, tmp_path):
    text = bandrig.figure(painted[0], tmp_path / "a.pdf", caption="Before $\\cleaning$ 清").path.read_bytes()
    assert re.search(rb"/Width 224\b", text) and re.search(rb"/Height 200\b", text) and b"1987.12" in text
    assert b"/Type3" not in text


def test_a_standard_in_the_picture_sets_white_in_each_band(painted, tmp_path):
    cube, paints = painted
    data = cube.data * np.array([900, 1500, 2000, 3000, 700], np.float32)[:, None, None]
    data[:, :5, :5] = np.array([900, 1500, 2000, 3000, 700])[:, None, None]
    counts = Cube(data, WAVELENGTHS, quantity="counts", full_scale=4095)
    picture = pixels(bandrig.figure(counts, tmp_path / "a.tif", "irfc", white="0:5,0:5", bare=True).path)
    assert colour_of(picture, paints, RED) == pytest.approx(srgb(PAINTS[RED, [4, 3, 2]]), abs=2e-4)


def test_a_guessed_or_unsuitable_scale_is_announced(painted, tmp_path, caplog):
    cube = painted[0]
    with caplog.at_level(logging.WARNING):
        assert (
            "4096"
            in bandrig.figure(Cube((cube.data * 4000).astype("u2"), WAVELENGTHS), tmp_path / "a.png", bare=True).caption
        )
        bandrig.figure(replace(cube, data=cube.data / 100), tmp_path / "b.png", "620", bare=True)
        bandrig.figure(cube, tmp_path / "c.png", bare=True)
    assert [("Give --white" in each, "--white 0.0082" in each) for each in caplog.messages] == [(1, 0), (0, 1)]


def test_scores_classes_and_spectra_by_command(painted, tmp_path, monkeypatch):
    cube, paints = painted
    monkeypatch.chdir(tmp_path)
    bandrig.save_cube(cube, "cube.h5")
    Image.fromarray((paints * 10).astype("u1")).save("paints.png")
    assert main(["figure", "cube.h5", "--show", "T2", "--limits", "-1", "1", "--bare", "-o", "t.png"]) == 0
    shown, scores = pixels(Path("t.png")), bandrig.pca(cube).scores(cube)[1]
    assert np.corrcoef((shown[..., 0] - shown[..., 2]).ravel(), scores.ravel())[0, 1] > 0.99
    assert main(["figure", "cube.h5", "--show", "classes", "--labels", "paints.png", "--bare", "-o", "c.png"]) == 0
    assert (pixels(Path("c.png"))[paints == RED] * 255 == (0, 114, 178)).all()
    assert (
        main(["figure", "cube.h5", "--show", "spectra", "--spot", "a=0:9,0:9", "--spot", "20:29,0:9", "-o", "s.pdf"])
        == 0
    )
    assert main(["figure", "colorchecker", "--show", "spectra", "-o", "k.pdf"]) == 0
    assert b"/Image" not in Path("s.pdf").read_bytes().replace(b"/ImageB", b"").replace(b"/ImageC", b"").replace(
        b"/ImageI", b""
    )


@pytest.mark.parametrize(
    "text", ["Label,Class,Pixels\n1,dark red,5\n", "\ufeffBowl\r\n\r\nlabel;Class;mm²\r\n1;dark red;0,5\r\n"]
)
def test_classes_get_the_names_beside_their_labels(tmp_path, text):
    Image.fromarray(np.eye(4, dtype="u1") + 1).save(tmp_path / "labels.png")
    (tmp_path / "classes.csv").write_text(text, encoding="utf-8")
    assert given_areas(Cube(np.ones((1, 4, 4))), tmp_path).names == ("dark red", "class 2")


def test_a_folder_without_labels_names_the_commands_that_write_them(tmp_path):
    with pytest.raises(bandrig.InputError, match="`match` without --spots"):
        given_areas(Cube(np.ones((1, 4, 4))), tmp_path)


def test_a_caption_gives_the_bands_and_the_unit_of_a_glow(tmp_path):
    cube = Cube(np.full((3, 9, 9), 0.5), [450, 550, 620], quantity="reflectance", kinds=("luminescence",) * 3)
    caption = bandrig.figure(cube, tmp_path / "glow.png", "luminescence", bare=True).caption
    assert "450 nm to 620 nm" in caption and "1% of the exciting light" in caption


def test_mean_spectra_leave_out_flagged_pixels_and_say_so(painted):
    data, flags = np.full((5, 4, 4), 0.5, np.float32), np.zeros((5, 4, 4), np.uint8)
    data[:, 0], flags[:, 0] = 90, bandrig.Flag.GLARE
    cube = Cube(data, WAVELENGTHS, flags=flags)
    plot, caption = area_spectra(cube, given_areas(cube, None, "0:4,0:4"), silent)
    assert "4 flagged or NaN pixels of 16" in caption and ">0.5<" in plot.drawing().svg()


@pytest.mark.parametrize(
    ("name", "options", "words"),
    [
        ("a.jpg", {}, "End its name in"),
        ("a.png", {"profile": "prophoto"}, "needs 16 bits"),
        ("a.png", {"show": "luminescence"}, "no band of luminescence"),
        ("a.png", {"show": "460,520"}, "one band, or three"),
        ("a.png", {"show": "irfc", "limits": (0, 1)}, "--limits does not apply"),
        ("a.png", {"show": "460", "limits": (1, 0)}, "do not rise"),
        ("a.png", {"show": "spectra"}, "needs --labels"),
        ("a.png", {"show": "spectra", "spots": ["0:9,0:9", "5:12,5:12"]}, "overlap"),
        ("a.png", {"white": 0}, "above 0"),
    ],
)
def test_what_cannot_be_drawn_is_refused(painted, tmp_path, name, options, words):
    with pytest.raises(InputError, match=words):
        bandrig.figure(painted[0], tmp_path / name, **options)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("options", [{"show": "colour"}, {"show": "spectra", "spots": ["0:9,0:9"]}])
def test_spectra_have_no_picture_and_no_spots(tmp_path, options):
    with pytest.raises(InputError, match="Spectra have no pixels"):
        bandrig.figure(bandrig.read_spectra("colorchecker"), tmp_path / "a.png", **options)


def test_a_missing_band_is_named_and_an_input_is_never_replaced(painted, tmp_path):
    with pytest.raises(InputError, match=r"reflected infrared.*--infrared"):
        bandrig.figure(painted[0].take([1, 2, 3]), tmp_path / "a.png", "irfc")
    Image.new("RGB", (8, 8)).save(path := tmp_path / "b.png")
    assert main(["figure", str(path), "-o", str(path), "--force"]) == 2


def test_an_infrared_photograph_from_another_camera_is_aligned(painted, tmp_path):
    cube = painted[0]
    Image.fromarray((srgb(cube.data[[3, 2, 1]]).transpose(1, 2, 0) * 255).round().astype("u1")).save(tmp_path / "v.png")
    infrared = imaged(turn_deg=-8, zoom=1.6, shift=9j, shape=(380, 400), noise=0)[0].data[4]
    Image.fromarray((srgb(infrared) * 255).round().astype("u1")).save(tmp_path / "i.png")
    made = bandrig.figure(tmp_path / "v.png", tmp_path / "f.png", "irfc", infrared=tmp_path / "i.png", bare=True)
    error = pixels(made.path) - srgb(cube.data[[4, 3, 2]]).transpose(1, 2, 0)
    # Half a pixel of misalignment would give 0.03.
    assert np.sqrt(np.mean(error[15:-15, 15:-15] ** 2)) < 0.012


@pytest.mark.parametrize("names", [("a001_vis_image", "a001_ir_image"), ("a002_palette", "a002_s002__TL")])
def test_real_photographs_are_aligned(tmp_path, names):
    from skimage.registration import phase_cross_correlation

    visible, infrared = (shared("cubes/visible_and_infrared") / f"{name}.jpg" for name in names)
    picture = pixels(bandrig.figure(visible, tmp_path / "f.png", "irfc", infrared=infrared, bare=True).path)[
        20:-20, 20:-20
    ]
    edges = [ndimage.gaussian_gradient_magnitude(picture[..., channel], 1) for channel in (0, 1)]
    halves = [np.array_split(np.arange(size), 2) for size in edges[0].shape]
    quarters = [np.ix_(rows, columns) for rows in halves[0] for columns in halves[1]]
    shifts = [
        phase_cross_correlation(edges[0][each], edges[1][each], upsample_factor=10, normalization=None)[0]
        for each in quarters
    ]
    assert np.hypot(*np.transpose(shifts)).max() < 1.2


def test_the_manuscripts_ink_is_red_where_it_fades_in_the_infrared(tmp_path):
    folder = shared("cubes/manuscript_z35")
    with bandrig.open_cube(folder, band_files="F*.png", wavelength_nm="340,500,600,700,800,900,1000,1100") as cube:
        picture = pixels(bandrig.figure(cube, tmp_path / "f.png", "irfc", bare=True).path)
    ink = np.asarray(Image.open(folder / "z35GT.png").convert("L")) == 0
    redness = picture[..., 0] - picture[..., 1]
    assert np.median(redness[ink]) > np.percentile(redness[~ink], 95)
