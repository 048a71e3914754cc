from itertools import combinations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.cluster import hierarchy

from bandrig import InputError, Spectra, design_target, evaluate_design, load_rig, read_spectra, save_spectra
from bandrig.acquire.rig.model import rig_model
from bandrig.analysis.reflectance.library import pool
from bandrig.analysis.reflectance.readings import simulate
from bandrig.analysis.spectral.builtin import reflectance_set
from bandrig.simulation.design.clusters import Clustering, cophenetic_coefficients
from bandrig.simulation.design.patch_curve import chooser
from support import run, shared

GRID = np.arange(380.0, 731.0, 10.0)


@pytest.fixture(scope="module")
def rig():
    return load_rig("wideband")


def samples_of(spectra, rig):
    model = rig_model(rig)
    return simulate(model.optics, spectra, GRID, model.design_noise())


def rms(rig, calibration, verify):
    return [row.cells()[0]["rms_percent"] for row in evaluate_design(rig, calibration, verify, estimator="pinv").rows]


def test_the_cophenetic_coefficients_of_the_colorchecker_are_the_papers():
    found = cophenetic_coefficients(reflectance_set("colorchecker").values)
    assert (found["complete"], found["average"]) == pytest.approx((0.74, 0.74), rel=0.02)


@pytest.mark.parametrize("linkage", ["single", "complete", "average"])
def test_clusters_are_scipys_and_each_gives_its_member_of_least_mean_angle(linkage):
    values = reflectance_set("cie224").values
    labels = hierarchy.fcluster(hierarchy.linkage(values, linkage, "correlation"), 9, "maxclust")
    unit = values / np.linalg.norm(values, axis=1, keepdims=True)
    angles = np.arccos((unit @ unit.T).clip(-1, 1)).round(6)
    groups = [np.flatnonzero(labels == label) for label in set(labels)]
    expected = {group[angles[np.ix_(group, group)].mean(axis=1).argmin()] for group in groups}
    assert set(Clustering.of(values, linkage).representatives(9)) == expected


@given(st.sampled_from(["optimal", "cluster", "random"]), st.integers(0, 6), st.integers(1, 4), st.data())
def test_any_pool_with_flat_and_repeated_spectra_gives_distinct_patches(rig, method, curved, flat, data):
    values = np.vstack([reflectance_set("colorchecker").values[:curved], np.outer(np.arange(flat) / 4, np.ones(36))])
    count = data.draw(st.integers(1, len(values)))
    forced = data.draw(st.lists(st.integers(len(values), 2 * len(values) - 1), max_size=count, unique=True))
    chosen = chooser(method, samples_of(Spectra(GRID, np.vstack([values, values])), rig), forced)(count)
    assert list(chosen[: len(forced)]) == forced
    assert len(chosen) == len(set(chosen % len(values))) == count


def test_flat_spectra_form_one_group():
    values = np.vstack([reflectance_set("colorchecker").values, np.outer([0, 0.5, 1], np.ones(36))])
    groups = Clustering.of(values).groups(5)
    assert len(set(groups)) == 5
    assert len(set(groups[24:])) == 1 and groups[24] not in groups[:24]


def test_the_default_choice_is_near_the_best_of_all_subsets(rig):
    samples = samples_of(reflectance_set("cie224").take(range(0, 99, 7)), rig)
    readings, spectra, variance = samples.readings, samples.spectra.values, samples.noise.variance(samples.readings)

    def expected_error(part):
        part = list(part)
        moments = readings[part].T @ readings[part] + np.diag(variance[part].sum(axis=0))
        matrix = np.linalg.solve(moments, readings[part].T @ spectra[part])
        return np.square(readings @ matrix - spectra).sum() + (variance @ np.square(matrix)).sum()

    errors = [expected_error(part) for part in combinations(range(15), 7)]
    assert expected_error(chooser("optimal", samples)(7)) <= np.percentile(errors, 0.5)


def test_the_default_matches_the_whole_pool_on_unseen_spectra_and_beats_the_baselines(rig):
    curve = {(each.method, each.patches): each.rms_percent for each in design_target(None, rig, 12).curve}
    whole = next(error for (method, _), error in curve.items() if method == "whole pool")
    assert curve["optimal", 24] < 1.05 * whole
    assert curve["optimal", 12] < min(curve["cluster", 24], curve["random", 24])


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"patches": 25}, "only 24 different"),
        ({"spectra": ["colorchecker"] * 2, "patches": 25}, "only 24 different"),
        ({"patches": 0}, "cannot have 0"),
        ({"include": ["bleu"]}, "Did you mean 'blue'"),
        ({"include": ["blue", "red"], "patches": 1}, "2 patches must be included"),
        ({"method": "clusters"}, "Did you mean 'cluster'"),
        ({"spectra": Spectra(GRID, np.full(36, 50.0))}, "percent"),
    ],
)
def test_bad_input_names_its_cause(rig, options, cause):
    with pytest.raises(InputError, match=cause):
        design_target(**{"spectra": "colorchecker", "rig": rig} | options)


@pytest.mark.parametrize(("method", "patches"), [("cluster", 4), ("optimal", 24)])
def test_the_command_writes_spectra_layout_curve_and_report(tmp_path, method, patches):
    words = ["--method", method, "--patches", patches, "--include", "cyan", "-o", tmp_path / "t.csv", "--json"]
    ran = run("design", "target", "colorchecker", *words)
    written, chart = read_spectra(tmp_path / "t.csv"), reflectance_set("colorchecker")
    assert list(written.names) == ran.json["patches"] and written.names[0] == "cyan" and len(written) == patches
    np.testing.assert_allclose(written.values, chart.values[[chart.index(name) for name in written.names]])
    assert {path.name for path in tmp_path.iterdir()} == {
        "t.csv",
        "t.layout.yaml",
        "t.curve.csv",
        "t.rig.yaml",
        "t.html",
    }
    assert ("fewer patches than the rig's 6 bands" in ran.err) == (patches == 4)
    assert ("dendrogram" in (tmp_path / "t.html").read_text()) == (method == "cluster")


def test_evaluate_is_seeded_marks_overlap_and_never_replaces_its_report(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    save_spectra(reflectance_set("colorchecker").take(range(5)), "five.csv")
    words = ["design", "evaluate", "--calibration", "five.csv", "colorchecker", "--verify", "colorchecker", "--json"]
    first, second = (run(*words, "--estimator", "pinv", "--examples", "cyan").json for _ in range(2))
    assert first["results"] == second["results"]
    assert [(each["calibration"], each["overlap"]) for each in first["results"]] == [("five", 5), ("colorchecker", 24)]
    assert first["results"][0]["rms_percent"] > first["results"][1]["rms_percent"]
    assert (first["report"], second["report"]) == ("evaluation.html", "evaluation-2.html")
    assert "<figcaption>cyan<" in (tmp_path / "evaluation.html").read_text()


def test_the_reference_study(tmp_path):
    folder = shared("reflectance")
    save_spectra(read_spectra(shared("sensors/onsemi_mt9v024_mono_qe.csv")).resample(GRID), tmp_path / "sensor.csv")
    camera = {"sensitivity": tmp_path / "sensor.csv", "sensitivity_kind": "responsivity"}
    rig = load_rig("wideband", camera=camera, common_filters=[])
    whole = pool([*sorted(folder.glob("rit_*")), folder / "esser_113.csv", folder / "usgs_pigment_minerals.csv"])
    whole = whole.take(np.flatnonzero(np.ptp(whole.values, axis=1)))
    samples = samples_of(whole, rig)
    targets = [
        whole.take(chooser(*how)(count))
        for *how, count in [("cluster", samples, 24), ("optimal", samples, 24), ("optimal", samples, 12)]
    ]
    clustered, default, twelve, chart = rms(
        rig, [*targets, folder / "rit_colorchecker_classic.csv"], folder / "gamblin_conservation_43.csv"
    )
    assert (clustered, chart) == pytest.approx((2.85, 2.28), rel=0.05)
    assert default < min(0.8 * clustered, chart)
    assert twelve < clustered
