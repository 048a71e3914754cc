import csv
import json
import logging
from dataclasses import replace

import numpy as np
import pytest
from conservation_support import BLUE, GROUND, PAINTS, RED, WAVELENGTHS, faded, imaged
from PIL import Image
from scipy import ndimage

import bandrig
from bandrig import Cube, Flag, InputError
from bandrig.analysis.provenance import Provenance
from bandrig.analysis.rendering.choosing import offered
from bandrig.analysis.spectral.colorimetry import Colorimeter, delta_e00
from bandrig.cli.main import main


@pytest.fixture(scope="module")
def first():
    return imaged()


@pytest.fixture
def few_zooms(monkeypatch):
    """A search that fails has tried every zoom, which takes seconds."""
    monkeypatch.setattr("bandrig.analysis.comparison.search.MOST_ZOOM", 1.1)


@pytest.mark.parametrize(
    "moved",
    [
        {"turn_deg": 20, "shift": 7 - 5j},
        {"turn_deg": 47, "zoom": 0.7, "shift": -4 + 0j},
        {"turn_deg": -110, "zoom": 1.5, "shift": 11j, "shape": (260, 240)},
    ],
)
def test_a_fading_of_two_percent_is_found_however_the_object_was_put_back(first, moved):
    before, paints = first
    result = bandrig.compare(before, imaged(faded(RED, 1.02), seed=1, **moved)[0])
    placing, seen = result.placing, result.compared
    off_px = abs(placing.shift_px - moved["shift"]) / placing.zoom + 100 * np.radians(
        abs(placing.turn_deg - moved["turn_deg"])
    )
    assert off_px < placing.uncertainty_px < 0.3 and placing.zoom == pytest.approx(moved.get("zoom", 1), abs=1e-3)
    assert result.changed[seen & (paints == RED)].mean() > 0.8
    # The lens spreads each paint over its neighbours' rims, which so change too.
    unchanged = np.abs(imaged(faded(RED, 1.02))[0].data / before.data - 1).max(axis=0) < 0.002
    assert result.changed[seen & unchanged].mean() < 0.01
    inner = seen & ndimage.binary_erosion(paints == RED, iterations=4)
    assert result.difference.data[:, inner].mean(axis=1) == pytest.approx(0.02 * PAINTS[RED], abs=3e-4)
    assert result.difference.noise[3, inner] == pytest.approx(0.003 * np.sqrt(0.57 * (1 + placing.zoom**-2)), rel=0.05)
    assert result.regions[0].percent[3] == pytest.approx(2, abs=0.1)


@pytest.mark.parametrize(
    ("moved", "noise_known"),
    [
        ({"turn_deg": 20}, False),
        ({"shift": 0.4 + 0.3j, "blur_px": 1.3}, True),
        ({"turn_deg": 47, "zoom": 0.7}, True),
        ({"noise": 0.03}, False),
    ],
)
def test_under_one_percent_is_marked_where_nothing_changed(first, moved, noise_known):
    after = imaged(seed=1, **moved)[0]
    assert bandrig.compare(first[0], after if noise_known else replace(after, noise=None)).changed_share < 0.01


def test_an_object_that_stayed_is_not_resampled_and_a_small_loss_is_outlined_exactly(first):
    before, after = first[0], imaged(seed=1)[0]
    after.data[:, 100:104, 50:57] += 0.2
    result = bandrig.compare(before, after)
    assert (result.difference.data == after.data - before.data).all()
    assert offered(before) and not offered(result.difference)
    assert result.changed[100:104, 50:57].all() and result.changed[90:114, 40:67].sum() == 28


def test_a_pattern_of_repeats_that_looks_alike_upside_down_is_placed_by_its_greys():
    greys = np.random.default_rng(0).uniform(0.1, 0.9, (4, 6))
    chart = ndimage.gaussian_filter(np.pad(np.kron(greys, np.pad(np.ones((22, 22)), 4)), 12), 0.8)[None]
    assert abs(bandrig.compare(chart, chart[:, ::-1, ::-1]).placing.turn_deg) == pytest.approx(180, abs=0.05)


def test_the_colour_difference_is_that_of_the_two_spectra(first):
    before, paints = first
    paler = PAINTS.copy()
    paler[BLUE, 2:4] += 0.03
    result = bandrig.compare(
        before, imaged(paler, seed=1)[0], labels=ndimage.binary_erosion(paints == BLUE, iterations=3)
    )
    meter = Colorimeter(WAVELENGTHS)
    true = delta_e00(meter.lab(PAINTS[BLUE]), meter.lab(paler[BLUE]))
    assert true > 2 and result.regions[0].delta_e00 == pytest.approx(true, rel=0.01)
    assert np.median(result.delta_e00[paints == BLUE]) == pytest.approx(true, rel=0.05)


def test_glare_is_counted_apart_and_never_marked(first):
    after = imaged(seed=1)[0]
    flags = np.zeros(after.shape, np.uint8)
    after.data[:, 60:70, 60:70], flags[:, 60:70, 60:70] = 3, Flag.GLARE
    after.data[2, 5, 5] = np.nan
    result = bandrig.compare(first[0], replace(after, flags=flags), spots={"all": "50:80,50:80"})
    assert not result.changed[60:70, 60:70].any() and (~result.compared).sum() == 101
    assert result.regions[0].left_out == 100 and np.abs(result.regions[0].percent).max() < 0.3


def test_counts_are_matched_by_exposure_or_on_a_standard(first):
    before = replace(first[0], quantity="counts", exposure_ms=np.full(5, 10.0))
    after = replace(before, data=2 * imaged(seed=1)[0].data, exposure_ms=np.full(5, 20.0))
    assert bandrig.compare(before, after).changed_share < 0.005
    unstated = replace(after, exposure_ms=None)
    assert bandrig.compare(before, unstated).changed_share > 0.99
    assert bandrig.compare(before, unstated, standard="0:60,0:60").changed_share < 0.005


def test_bands_are_paired_by_wavelength_and_kind(first, caplog):
    after = replace(imaged(seed=1)[0], kinds=("luminescence",) + ("reflectance",) * 4).take([4, 3, 0, 2, 1])
    with caplog.at_level(logging.WARNING):
        result = bandrig.compare(first[0], after)
    assert result.difference.names == first[0].names[1:] and result.changed_share < 0.005
    assert len([each for each in caplog.messages if "365 nm, so that is not compared" in each]) == 2


def test_what_cannot_be_compared_is_refused(first, few_zooms):
    before = first[0]
    with pytest.raises(InputError, match="holds reflectance and the cube counts"):
        bandrig.compare(before, replace(before, quantity="counts"))
    with pytest.raises(InputError, match="no band in common"):
        bandrig.compare(before, replace(before, wavelength_nm=WAVELENGTHS + 20))
    with pytest.raises(InputError, match="could not be found"):
        bandrig.compare(before, imaged(scene=1)[0])


def test_an_even_surface_is_taken_not_to_have_moved(caplog, few_zooms):
    before, after = 0.5 + np.random.default_rng(0).normal(0, 0.002, (2, 2, 48, 48))
    after[:, :24] *= 1.03
    with caplog.at_level(logging.WARNING):
        result = bandrig.compare(Cube(before), Cube(after))
    assert "no detail to align on" in caplog.text and result.changed_share == pytest.approx(0.5, abs=0.02)


def test_a_series_by_command_is_sorted_by_date_and_keeps_its_past(first, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    for day, name in enumerate("acb"):
        past = Provenance(
            "Vase `1` <b>", date=f"2026-01-0{day + 1}T10:00:00+00:00", verdict="warn" if day == 2 else "pass"
        )
        bandrig.save_cube(replace(imaged(faded(RED, 1 + 0.02 * day), seed=day)[0], provenance=past), f"{name}.h5")
    assert main(["compare", "a.h5", "b.h5", "c.h5", "-o", "out", "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["changed_share"] == pytest.approx((first[1] == RED).mean(), abs=0.04)
    with (tmp_path / "out/series.csv").open() as file:
        rows = [row for row in csv.DictReader(file) if row["Region"] == "change 1"]
    assert [float(row["Time, s"]) / 86400 for row in rows] == [0, 1, 2]
    assert [float(row["620 nm, %"]) for row in rows] == pytest.approx([0, 2, 4], abs=0.15)
    with bandrig.open_cube("out/difference.h5") as difference:
        assert (difference.provenance.object_id, difference.verdict, difference.pixel_size_um) == (
            past.object_id,
            "warn",
            10,
        )
    assert not np.asarray(Image.open("out/changed.png"))[ndimage.binary_erosion(first[1] == GROUND, iterations=3)].any()
    page = (tmp_path / "out/report.html").read_text()
    assert "Change against time" in page and "500 µm" in page and "<b>" not in page
    assert "Object: Vase" in page and "Its verdict is warn" in page
