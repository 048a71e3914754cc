"""Designs for telling materials apart, for standing drift, without some materials, and for the least light."""

import h5py
import numpy as np
import pytest
from reflectance_support import brief_designs, few_folds  # noqa: F401

from bandrig import (
    InputError,
    Spectra,
    calibrate,
    capture,
    design_filters,
    design_light,
    design_target,
    evaluate_design,
    load_rig,
    reconstruct,
    save_spectra,
)
from bandrig.acquire.designed_rig import save_light_rig
from bandrig.analysis.spectral.builtin import reflectance_set
from bandrig.analysis.spectral.colorimetry import Colorimeter, delta_e00
from bandrig.analysis.spectral.spectra import gaussian
from bandrig.simulation.design import bandpasses
from bandrig.simulation.design.materials import Materials
from support import run

pytestmark = pytest.mark.usefixtures("few_folds")

GRID = np.arange(380.0, 731.0, 10.0)
PARTS = bandpasses(range(420, 701, 40), [20])
RIG = load_rig("wideband", simulation={"noise": "sensor"})


def blues(count=8, seed=0, shade=0.0):
    """Three materials that differ a little at 500 and 660 nm, and whose samples differ far more at 580 nm."""
    rng, marks = np.random.default_rng(seed), {"azurite": (0, 0), "smalt": (0.04, 0), "indigo": (0, 0.1)}
    values = [
        (
            0.4
            + first * gaussian(GRID, 500, 25)
            + second * gaussian(GRID, 660, 25)
            + rng.normal(0, 0.08) * gaussian(GRID, 580, 25)
        )
        * np.exp(rng.normal(0, shade))
        for first, second in marks.values()
        for _ in range(count)
    ]
    return Spectra(GRID, np.array(values), tuple(f"{name} {number}" for name in marks for number in range(count)))


def test_grouped_samples_are_parted_by_what_differs_between_materials_and_the_closest_pair_is_named():
    grouped, apart = (
        design_filters(PARTS, RIG, 3, library=blues(), goal="separation", groups=each) for each in (None, "none")
    )
    assert {"500/20", "660/20"} < set(grouped.optics.names) and "580/20" not in grouped.optics.names
    assert "580/20" in apart.optics.names
    assert grouped.parting.closest_pair == ("azurite", "smalt")
    assert grouped.figures["confusion_percent"] < 2 and grouped.better_than_present
    assert "assumed" in apart.warnings[0] and not grouped.warnings


def test_brightness_is_ignored_if_asked():
    level = np.repeat([0.3, 0.5], 5)[:, None] * np.random.default_rng(0).normal(1, 0.01, (10, 1))
    values = level * (1 + np.repeat([0, 0.1], 5)[:, None] * gaussian(GRID, 620, 25))
    options = {"library": Spectra(GRID, values), "goal": "separation", "groups": ["dark"] * 5 + ["light"] * 5}
    assert design_filters(PARTS, RIG, 1, **options).figures["confusion_percent"] < 1
    assert design_filters(PARTS, RIG, 1, ignore_brightness=True, **options).figures["confusion_percent"] > 40
    two = design_filters(PARTS, RIG, 2, ignore_brightness=True, **options)
    assert "620/20" in two.optics.names and two.figures["confusion_percent"] < 1


def test_materials_that_differ_by_chance_alone_are_not_claimed_to_be_parted():
    values = np.random.default_rng(1).normal(0.4, 0.03, (12, GRID.size))
    options = {"library": Spectra(GRID, values), "goal": "separation", "groups": list("ab" * 6), "search": "exchange"}
    result = design_filters(bandpasses(range(400, 721, 10), [12]), RIG, 4, **options)
    assert result.finalists[result.rank].simulated < 15 < 30 < result.figures["confusion_percent"]


@pytest.mark.parametrize(
    "table",
    [
        "sample,material\nAz 1,azurite\nx,Azurite\ny,smalt\n",
        "\ufeffOur blues\n\naz 1; azurite\r\nX;azurite\r\ny;smalt\r\n",
        ',1,Az 1,azurite\n,2, "x", "azurite"\n,3,y,smalt\n',
        "Az 1\tazurite\nx\tazurite\ny\tsmalt",
    ],
)
def test_a_table_groups_samples_however_it_was_saved(tmp_path, table):
    (path := tmp_path / "groups.csv").write_text(table, encoding="utf-8")
    samples = Spectra(GRID, blues().values[::8], ("Az 1", "x", "y"))
    found = Materials.of([samples], path, False)
    assert (found.names, found.labels.tolist()) == (("azurite", "smalt"), [0, 0, 1])
    with pytest.raises(InputError, match="'azurite 0' is given no material"):
        Materials.of([blues()], path, False)
    path.write_text("x,azurite\nx,smalt\n")
    with pytest.raises(InputError, match="'x' two materials"):
        Materials.of([samples], path, False)


@pytest.mark.parametrize(
    ("names", "groups", "labels"),
    [
        (("azurite 1", "Azurite_2", "smalt3"), "name", [0, 0, 1]),
        (("PB28", "PB29", "PG7"), "name", [0, 1, 2]),
        (("patch 1", "patch 2", "patch 3"), "name", [0, 1, 2]),
        (("Hematite GDS27", "Goethite WS222", "Hematite HS45"), "word", [0, 1, 0]),
    ],
)
def test_names_group_samples(names, groups, labels):
    assert Materials.of([Spectra(GRID, blues().values[::8], names)], groups, False).labels.tolist() == labels


@pytest.mark.usefixtures("brief_designs")
def test_the_command_groups_by_file_and_reports_the_confusion(tmp_path):
    files = [tmp_path / f"{name}.csv" for name in ("<i>", "smalt")]
    for path, first in zip(files, (0, 8), strict=True):
        save_spectra(blues().take(range(first, first + 8)), path)
    words = ["design", "filters", "--centres", "420-700:40", "--widths", 20, "--count", 2, "--goal", "separation"]
    found = run(*words, "--groups", "file", "--library", *files, "-o", tmp_path / "set.yaml", "--json").json
    assert found["closest_pair"] == ["<i>", "smalt"] and np.shape(found["confusion"]) == (2, 2)
    page = (tmp_path / "set.html").read_text()
    assert "Confusion" in page and "<i>" not in page


def test_a_design_is_chosen_to_stand_the_drift():
    """Both marks part the materials, but the larger lies on a steep edge, which a tilt moves across its filter."""
    ground = 0.2 + 0.6 / (1 + np.exp((580 - GRID) / 8))
    marked = ground + 0.06 * gaussian(GRID, 580, 20) + 0.022 * gaussian(GRID, 660, 20)
    values = np.repeat([ground, marked], 200, axis=0) + np.random.default_rng(0).normal(0, 0.004, (400, GRID.size))
    options = {
        "library": Spectra(GRID, values),
        "goal": "separation",
        "groups": ["a"] * 200 + ["b"] * 200,
        "flare_tolerance_percent": 0,
    }
    chosen = [design_filters(PARTS, RIG, 1, tilt_tolerance_deg=each, **options).optics.names for each in (0, 15)]
    assert chosen == [("580/20",), ("660/20",)]


@pytest.mark.usefixtures("brief_designs")
def test_a_set_that_is_no_better_says_so_and_drift_is_counted():
    result = design_filters(PARTS, RIG, 3, library="colorchecker", goal="colour")
    assert result.better_than_present is False and "no better than the rig's 6 present bands" in result.warnings[0]
    assert result.present["drifted_delta_e00"] > 1.3 * result.present["delta_e00"]
    assert len({result.tolerance.nominal, *result.tolerance.at_limits.values()}) == 4
    steady = {"tilt_tolerance_deg": 0, "lamp_tolerance_k": 0, "flare_tolerance_percent": 0}
    still, moving = (
        evaluate_design(RIG, "colorchecker", "colorchecker", **each).rows[0].cells()[0] for each in (steady, {})
    )
    assert still["drifted_delta_e00"] == pytest.approx(still["delta_e00"])
    assert moving["drifted_delta_e00"] > 1.3 * moving["delta_e00"]


@pytest.mark.usefixtures("brief_designs")
@pytest.mark.parametrize("method", ["optimal", "cluster", "random"])
def test_a_target_leaves_out_what_is_excluded(method):
    result = design_target("colorchecker", RIG, 12, method=method, exclude=["NEUTRAL", "blue", "*skin"])
    assert len(result.excluded) == 7 and "blue sky" not in result.excluded
    assert not set(result.excluded) & set(result.spectra.names)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"exclude": ["cadmium"]}, "named like 'cadmium'"),
        ({"exclude": ["red"], "include": ["red"]}, "both"),
        ({"exclude": ["e"]}, "after --exclude has only"),
    ],
)
def test_an_exclusion_that_cannot_apply_is_refused(options, cause):
    with pytest.raises(InputError, match=cause):
        design_target("colorchecker", RIG, 12, **options)


def test_a_least_light_rig_meets_its_error_in_rehearsal_with_far_less_light(tmp_path):
    base = load_rig("led", camera={"width": 96, "height": 80}, simulation={"scene": {"chart": "colorchecker"}})
    base = base.changed(setup={"registration": "none"})
    design = design_light(base, delta_e00=1.2, library="cie224")
    save_light_rig(design, base, tmp_path / "gentle.yaml")
    gentle, unseen = load_rig(tmp_path / "gentle.yaml"), reflectance_set("pmc")
    assert len(gentle.spec.bands) < len(base.spec.bands)
    calibration = calibrate(capture(gentle).cube, "colorchecker", library="cie224").calibration
    taken = capture(gentle.changed(simulation={"scene": {"chart": "pmc"}, "seed": 5}))
    with h5py.File(reconstruct(taken.cube, calibration, tmp_path / "out.h5", denoise="off").path) as file:
        lab = file["lab"][()].reshape(3, 5, 16, 6, 16)[:, :, 4:12, :, 4:12].transpose(2, 4, 1, 3, 0).reshape(-1, 30, 3)
    assert 0.5 < delta_e00(lab, Colorimeter(unseen.wavelength_nm).lab(unseen.values)).mean() < 1.2
    assert taken.verdict == "pass", taken.findings
    assert taken.lit_s / capture(base).lit_s == pytest.approx(design.light_share, rel=0.15)
    assert design.light_share < 0.15


def test_no_light_is_planned_for_a_colour_that_the_library_cannot_give():
    with pytest.raises(InputError, match="does not span the visible"):
        design_light("led", delta_e00=2, library=reflectance_set("colorchecker").resample(GRID[12:]))


def test_the_least_light_keeps_real_devices_and_its_remedy_can_be_followed(tmp_path):
    words = [
        "design",
        "light",
        "--rig",
        "examples/fw102c-schott",
        "--library",
        "colorchecker",
        "-o",
        tmp_path / "rig.yaml",
    ]
    assert "State the error" in run(*words, status=2).err
    remedy = run(*words, "--rms-percent", 0.1, status=2).err.split("reach is ")[1].split(". ")[0]
    found = run(*words, *remedy.split(), "--json").json
    assert found["rms_percent"] < float(remedy.split()[1])
    assert load_rig(found["output"]).spec.wheel.driver == "thorlabs-fw102c"
