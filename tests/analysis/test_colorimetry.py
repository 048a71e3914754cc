import numpy as np
import pytest
from skimage import color

from bandrig.analysis.cube import Cube
from bandrig.analysis.rendering import look_of, offered
from bandrig.analysis.spectral import builtin
from bandrig.analysis.spectral.builtin import colour_science, lamp, reflectance_set
from bandrig.analysis.spectral.colorimetry import Colorimeter, delta_e00, srgb_of
from support import shared

GRID = np.arange(380.0, 751.0, 10.0)


def test_ciede2000_matches_the_34_published_pairs():
    table = np.loadtxt(shared("formats/ciede2000_sharma_34.csv"), delimiter=",", skiprows=1)
    assert len(table) == 34
    np.testing.assert_allclose(delta_e00(table[:, 1:4], table[:, 4:7]), table[:, 7], atol=5e-5)


def test_ciede2000_matches_scikit_image():
    first, second = np.random.default_rng(0).uniform([0, -80, -80], [100, 80, 80], (2, 200, 3))
    first[:20, 1:] = 0
    np.testing.assert_allclose(delta_e00(first, second), color.deltaE_ciede2000(first, second), atol=1e-6)


@pytest.mark.parametrize("illuminant", ["D65", "D50", "A"])
def test_lab_is_near_astm_e308(illuminant):
    colour, chart = colour_science(), reflectance_set("colorchecker")
    light = colour.SDS_ILLUMINANTS[illuminant]
    curves = colour.SDS_COLOURCHECKERS["BabelColor Average"].values()
    with colour.utilities.suppress_warnings(python_warnings=True):
        xyz = np.array([colour.sd_to_XYZ(curve, illuminant=light) for curve in curves]) / 100
    white = colour.CCS_ILLUMINANTS["CIE 1931 2 Degree Standard Observer"][illuminant]
    ours = Colorimeter(chart.wavelength_nm, illuminant).lab(chart.values)
    assert delta_e00(ours, colour.XYZ_to_Lab(xyz, white)).max() < 0.25


def test_srgb_matches_scikit_image():
    chart = reflectance_set("colorchecker")
    meter = Colorimeter(chart.wavelength_nm)
    assert np.abs(meter.srgb(chart.values) - 255 * color.xyz2rgb(chart.values @ meter.to_xyz.T)).max() < 0.8


@pytest.mark.parametrize("illuminant", ["D65", "A", "FL2"])
def test_greys_are_neutral_under_any_illuminant(illuminant):
    greys = np.outer([0, 0.18, 1], np.ones(GRID.size))
    assert Colorimeter(GRID, illuminant).srgb(greys).tolist() == [[0] * 3, [118] * 3, [255] * 3]


def test_values_out_of_range_clip_and_nan_is_black():
    planes = np.array([[np.nan, -1, 1e30, np.inf]])
    assert srgb_of(planes, np.ones((3, 1)))[:, 0].tolist() == [0, 0, 255, 255]


def test_preview_is_near_the_true_colour_with_bands_in_any_order():
    chart = reflectance_set("colorchecker")
    centres = np.array([580.0, 460, 680, 500, 540, 420, 630, 500])
    bands = np.array([np.interp(centres, chart.wavelength_nm, each) for each in chart.values]).T.reshape(-1, 4, 6)
    true = Colorimeter(chart.wavelength_nm).srgb(chart.values).reshape(4, 6, 3)
    cube = Cube(bands, centres, quantity="reflectance")
    assert np.abs(look_of(cube).picture(cube).astype(int) - true).mean() < 4


@pytest.mark.parametrize("centres", [None, [800, 900, 1000], [450, 460, 470], [450, 650, 900], [450, 550, np.nan]])
def test_no_preview_without_the_visible(centres):
    assert "colour" not in offered(Cube(np.ones((3, 2, 2)), centres))


def test_a_table_is_looked_up_once_and_again_where_its_copy_is_damaged(tmp_path, monkeypatch):
    imports = []
    monkeypatch.setattr(builtin, "user_cache_path", lambda name: tmp_path)
    monkeypatch.setattr(builtin, "colour_science", lambda: imports.append(1) or colour_science())
    first, second = builtin.observer(), builtin.observer()
    assert len(imports) == 1
    (kept,) = tmp_path.glob("*/*.npz")
    damaged = bytearray(kept.read_bytes())
    damaged[len(damaged) // 2] ^= 1
    kept.write_bytes(damaged)
    for table in (second, builtin.observer()):
        np.testing.assert_array_equal(table.values, first.values)
        assert table.names == first.names
    assert len(imports) == 2


def test_a_radiator_is_named_by_its_temperature():
    table = colour_science().SDS_ILLUMINANTS["A"]
    ratio = lamp("2856 K").resample(table.wavelengths).values[0] / table.values
    assert np.ptp(ratio) < 0.005 * ratio.mean()
