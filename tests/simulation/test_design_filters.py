import re
from itertools import combinations
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from reflectance_support import brief_designs, few_folds  # noqa: F401

from bandrig import InputError, Spectra, design_filters, load_rig
from bandrig.acquire.rig.model import rig_model
from bandrig.analysis.reflectance.estimators import wiener
from bandrig.analysis.reflectance.readings import simulate
from bandrig.analysis.spectral.builtin import reflectance_set
from bandrig.analysis.spectral.spectra import gaussian
from bandrig.simulation.design import bandpasses, glasses, measured, search, stacked
from bandrig.simulation.design.objectives import SquaredError
from bandrig.simulation.design.search import exchange, exhaustive
from bandrig.simulation.design.separation import Separation
from bandrig.simulation.design.trial_rigs import Fitting, responses_of

pytestmark = pytest.mark.usefixtures("few_folds")

FINE_NM = np.arange(350.0, 1051.0, 2.0)
SENSOR = {"simulation": {"noise": "sensor"}}


def curves(**by_name):
    return Spectra(FINE_NM, np.array(list(by_name.values())), tuple(by_name))


def band(centre_nm, fwhm_nm=40):
    return gaussian(FINE_NM, centre_nm, fwhm_nm)


def random_problem(seed, size):
    rng = np.random.default_rng(seed)
    return SquaredError(rng.normal(size=(size, 9)), rng.uniform(0.001, 1, size), rng.normal(size=(4, 9)))


def posterior_cost(problem, subset):
    seen = problem.effects[list(subset)] / np.sqrt(problem.variance[list(subset), None])
    return np.trace(problem.wanted @ np.linalg.inv(np.eye(9) + seen.T @ seen) @ problem.wanted.T)


@given(st.integers(0, 999), st.integers(1, 7), st.integers(0, 4), st.integers(0, 2))
def test_exhaustive_search_gives_the_best_of_all_subsets_in_order(seed, count, spare, owned):
    whole = random_problem(seed, owned + count + spare)
    problem = whole.given(range(owned), slice(owned, None))
    costs = [posterior_cost(whole, [*range(owned), *each]) for each in combinations(range(owned, whole.size), count)]
    np.testing.assert_allclose(problem.costs(exhaustive(problem, count, 5)), sorted(costs)[:5], rtol=1e-6)


@pytest.mark.parametrize("seed", range(3))
def test_the_bound_rules_out_sets_but_none_of_the_best(seed, monkeypatch):
    problem, rest = random_problem(seed, 13), np.arange(6, 13)
    prefixes = np.array(list(combinations(range(6), 2)))
    least = [problem.costs(np.array([[*each, *tail] for tail in combinations(rest, 3)])).min() for each in prefixes]
    with_all = problem.costs(np.array([[*each, *rest] for each in prefixes]))
    floors = problem.floors(prefixes, rest, 3)
    assert (with_all < floors).all() and (floors <= least).all()

    plain, tried = exhaustive(problem, 5, 4), []
    try_tails = search._try_tails
    monkeypatch.setattr(search, "_try_tails", lambda *given: (tried.extend(given[3]), try_tails(*given)))
    monkeypatch.setattr(search, "_BOUNDED_FROM_SUBSETS", 0)
    monkeypatch.setattr(search, "_BOUNDED_FROM_TAILS", 0)
    monkeypatch.setattr(search, "exchange", lambda *_: np.arange(5) + np.arange(4)[:, None])
    np.testing.assert_array_equal(exhaustive(problem, 5, 4), plain)
    assert len(tried) < 45


@pytest.mark.parametrize("count", [1, 5])
def test_exchange_finds_the_optimum_and_exhaustive_search_counts_every_set(count):
    rng = np.random.default_rng(0)
    pairs = Separation(
        rng.normal(size=(3, 21)), rng.normal(size=(3, 21, 2)), rng.random((3, 21)), np.zeros((3, 2), int)
    )
    for problem in (random_problem(0, 20), pairs.given([4], np.delete(np.arange(21), 4))):
        told = []
        proven = exhaustive(problem, count, 1, lambda task, done, total, told=told: told.append(done - total))
        assert told[-1] == 0
        np.testing.assert_array_equal(exchange(problem, count, 3)[0], proven[0])


def test_the_closed_form_is_the_simulated_squared_error():
    library, model = reflectance_set("cie224"), rig_model(load_rig("wideband"))
    samples = simulate(model.optics, library, library.wavelength_nm, model.design_noise())
    copies = samples.noise.copies(samples.readings, 300, np.random.default_rng(0))
    simulated = np.square(wiener(samples)(copies) - library.values).mean()
    problem = SquaredError.of(responses_of(model, library), library, library.wavelength_nm, "spectral")
    assert problem.costs(np.arange(6)[None])[0] == pytest.approx(100**2 * simulated, rel=0.01)


def test_each_goal_wins_on_its_own_measure_and_worse_parts_cost_accuracy():
    catalogue, rig = bandpasses(range(410, 711, 20), [20, 70]), load_rig("wideband")
    spectral, colour = (
        design_filters(catalogue, rig, 3, library="cie224", goal=goal) for goal in ("spectral", "colour")
    )
    assert spectral.figures["rms_percent"] < 0.9 * colour.figures["rms_percent"]
    assert colour.figures["delta_e00"] < 0.7 * spectral.figures["delta_e00"]
    assert spectral.proven and spectral.subsets == 4960
    assert np.median(colour.tolerance.stale) > np.median(colour.tolerance.recalibrated)
    assert np.ptp(colour.tolerance.recalibrated) > 0


def test_separation_finds_the_planted_differences():
    materials = curves(plain=0.5 + 0 * FINE_NM, one=0.5 - 0.1 * band(480, 15), two=0.5 - 0.1 * band(640, 15))
    result = design_filters(None, "wideband", 2, library=materials, goal="separation")
    assert result.optics.names == ("480/12", "640/12")
    assert result.figures["separation_sigma"] > 2 * result.present["separation_sigma"]


@pytest.mark.usefixtures("brief_designs")
def test_a_dim_filter_pays_at_equal_total_exposure():
    catalogue = curves(dim=0.01 * band(550), blue=band(450), red=band(650), bright=band(550))
    rig = load_rig("wideband", **SENSOR)
    result = design_filters(catalogue, rig, 3, library="colorchecker", keep=["blue", "red"], exposure_ms=30)
    assert result.optics.names == ("blue", "bright", "red")
    assert result.finalists[1].closed_form > 1.01 * result.finalists[0].closed_form
    assert 25 < result.rig.exposure_ms @ result.rig.frames <= 30


@pytest.mark.usefixtures("brief_designs")
def test_an_infrared_leak_counts_against_a_filter_and_is_reported():
    catalogue = curves(leaky=band(450) + 0.3 * band(850, 80), clean=0.5 * band(450), red=band(620))
    rig = load_rig("wideband", common_filters=[], light={"spectrum": "halogen"})
    assert design_filters(catalogue, rig, 2, library="colorchecker").optics.names == ("clean", "red")
    forced = design_filters(catalogue, rig, 2, library="colorchecker", keep=["leaky", "red"])
    assert forced.leak_shares[forced.optics.names.index("leaky")] > 0.3
    assert "leaky" in forced.warnings[-1]
    assert forced.figures["leaky_delta_e00"] > 1.02 * forced.figures["delta_e00"]
    assert forced.finalists[0].simulated == pytest.approx(forced.figures["drifted_rms_percent"], rel=0.1)


def test_a_curve_that_ends_where_the_rig_still_sees_is_reported():
    parts = measured(curves(long=band(450))).parts + measured(curves(short=band(620)).resample(FINE_NM[:216])).parts
    blocked, open_to_infrared = (
        Fitting(load_rig("wideband", light={"spectrum": "halogen"}, **changes).optics, False, 10)
        for changes in ({}, {"common_filters": []})
    )
    assert blocked.warn_of_short_curves(parts) is None
    assert re.match("The curves of short do not .* outside 350-780 nm", open_to_infrared.warn_of_short_curves(parts))


@pytest.mark.parametrize("table", ["glass,d,P\nBG,2,0.9\nOG,1,0.92\n", "Glasses\n\nname;mm;P\nBG;2,0;0,9\nOG;1;0,92\n"])
def test_glasses_follow_their_thickness_and_stack(tmp_path, table):
    (tmp_path / "data.csv").write_text(table)
    internal = curves(BG=band(450, 200), OG=band(650, 200))
    parts = {part.name: part.curve(FINE_NM) for part in stacked(glasses(internal, tmp_path / "data.csv", [1, 3])).parts}
    assert len(parts) == 10
    np.testing.assert_allclose(parts["BG 1 mm + OG 3 mm"], 0.9 * band(450, 200) ** 0.5 * 0.92 * band(650, 200) ** 3)
    with pytest.raises(InputError, match="no row for 'RG'"):
        glasses(curves(RG=band(700)), tmp_path / "data.csv")


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"count": 0}, "cannot have 0"),
        ({"catalogue": curves(a=band(500), opaque=0 * FINE_NM), "count": 2}, "only 1 pass"),
        ({"catalogue": curves(a=band(500)), "count": 2}, "catalogue has only 1"),
        ({"library": ["colorchecker#red", "colorchecker#blue"] * 2}, "4 different spectra, but .* has 2"),
        ({"keep": ["gren"]}, "Did you mean 'green'"),
        ({"keep": ["green", "red"], "count": 1}, "2 parts are to be kept"),
        ({"goal": "separation"}, "2 to 40 materials"),
        ({"goal": "separation", "library": ["colorchecker#red"] * 2}, "same spectrum"),
        ({"ignore_brightness": True}, "belong to --goal separation"),
        ({"goal": "separation", "library": "pmc", "groups": "wrod"}, "Did you mean 'word'"),
        ({"goal": "separation", "library": "pmc", "groups": ["a", "b"]}, "2 materials for the 30 samples"),
        ({"tilt_tolerance_deg": 80}, "tolerances must be"),
        ({"count": 12, "search": "exhaustive"}, "would take hours"),
        ({"rig": "led"}, "different lamps"),
        ({"rig": Path("absent.yaml")}, "neither a file nor a shipped rig"),
        ({"rig": {"bands": []}}, "is no rig"),
    ],
)
def test_bad_input_names_its_cause(options, cause):
    with pytest.raises(InputError, match=cause):
        design_filters(**{"catalogue": "bandpasses", "rig": "wideband"} | options)


def test_a_catalogue_too_large_or_in_percent_is_refused():
    with pytest.raises(InputError, match="at most 40,000"):
        stacked(bandpasses(range(400, 700)))
    with pytest.raises(InputError, match="percent"):
        measured(curves(a=90 * band(500)))
