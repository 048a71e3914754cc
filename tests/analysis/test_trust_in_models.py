"""Where a model applies, whether it has skill, what it inherits, and the tables of classes."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from multivariate_support import mixed_cube, patch_cube, pixels_of
from scipy import ndimage
from scipy.io import loadmat
from sklearn.cross_decomposition import PLSRegression

from bandrig import Cube, band_statistics, classify, match, pca, predict, regress, segment, unmix
from bandrig.analysis.multivariate import PixelClass, Recipe, load_model
from bandrig.analysis.multivariate.objects import find_objects, object_numbers
from bandrig.analysis.provenance import Provenance
from support import shared


def test_a_prediction_says_where_it_does_not_apply(tmp_path, caplog):
    data, stripes, _ = patch_cube()
    regress(data, stripes == 1, mask=stripes < 3).model().save(tmp_path / "model.yaml")
    found = predict(patch_cube(seed=1)[0], tmp_path)
    assert found.outside[stripes == 3].all() and found.outside[stripes < 3].mean() < 0.005
    assert "does not apply to 2" in caplog.text
    assert predict(data / 255, tmp_path).outside.all()


def test_a_model_of_jaspers_land_does_not_apply_to_its_water_or_to_a_rescaled_copy():
    data = loadmat(shared("cubes/unmixing/jasperRidge2_R198.mat"))["Y"].reshape(198, 100, 100, order="F")
    land, water, trees = data[100] > 800, data[100] < 400, (data[50] * 1.0 - data[30]) / (data[50] + data[30])
    model = regress(data, trees, mask=land & (np.arange(100) % 20 < 10)[:, None]).model()
    outside = predict(data, model).outside
    assert outside[water].mean() > 0.95 and outside[land].mean() < 0.05
    assert predict(data / data.max(), model).outside.all()


def mosaic(seed, signal):
    """Twenty samples of 10 by 12 pixels, each with one lab value."""
    rng = np.random.default_rng(seed)
    means = rng.uniform(0.2, 0.8, (30, 4, 5))
    values = signal * (means[:3].sum(axis=0) - 1.5) + rng.normal(0, 0.03, (4, 5))
    data = means.repeat(10, 1).repeat(12, 2)
    data = np.tensordot(rng.random((30, 30)) * np.geomspace(1, 1e-3, 30), data, 1) + rng.normal(0, 0.01, data.shape)
    return data, values.repeat(10, 0).repeat(12, 1)


def test_pure_noise_in_a_mosaic_of_samples_shows_no_skill_and_a_real_value_does(tmp_path, caplog):
    models = [regress(*mosaic(seed, 0)).model() for seed in range(12)]
    assert not any(each.skilled for each in models) and caplog.text.count("has no skill") == 12
    assert np.mean([each.rmsecv / mosaic(seed, 0)[1].std() for seed, each in enumerate(models)]) > 0.95
    models[0].save(tmp_path / "model.yaml")
    assert load_model(tmp_path).skilled is False
    assert all(regress(*mosaic(seed, 1)).model().skilled for seed in range(4))


@pytest.mark.parametrize("scale", [False, True])
def test_more_bands_than_pixels_give_scikit_learns_models(scale):
    rng = np.random.default_rng(0)
    data = rng.standard_normal((300, 8, 6)).cumsum(axis=0)
    y = data[200] - data[50] + rng.normal(0, 0.1, (8, 6))
    result, x = regress(data, y, scale=scale, folds=4), pixels_of(data)
    assert result.validation.span is not None and set(result.search_errors) >= {"map", "pls"}
    peer = PLSRegression(3, scale=scale).fit(x, y.ravel())
    assert result.pls.coefficients[2] == pytest.approx(peer.coef_[0], abs=1e-9)
    blocks, press = np.arange(48) // 12, 0
    for held in (blocks == block for block in range(4)):
        z = x / x.std(axis=0) if scale else x
        press += np.sum(
            (PLSRegression(3, scale=False).fit(z[~held], y.ravel()[~held]).predict(z[held]) - y.ravel()[held]) ** 2
        )
    assert result.pls.press[2] == pytest.approx(press)


def test_a_result_inherits_the_doubts_of_its_model(tmp_path, caplog):
    data = mixed_cube()
    failed = Cube(data, provenance=Provenance(object_id="Chart", verdict="fail", simulated=("camera",)))
    regress(failed, data[0] - data[1]).model().save(tmp_path / "model.yaml")
    model, real = load_model(tmp_path), Cube(data, provenance=Provenance(object_id="Vase", verdict="pass"))
    predict(real, model)
    assert "The model comes from a simulated camera" in caplog.text
    past = model.layer(real).as_cube("predict", model.provenance).provenance
    assert (past.object_id, past.verdict, past.made_with["model"].object_id) == ("Vase", "fail", "Chart")


def test_flagged_pixels_stay_out_of_a_classs_spectrum_and_area_and_overlaps_are_told():
    data, flags = np.full((2, 10, 10), 0.092) + np.arange(10) * 1e-6, np.zeros((2, 10, 10), np.uint8)
    data[:, :2], flags[0, :2] = 0.76, 1
    everything = PixelClass(name="all", plot=(1, 2), polygon=((-9, -9), (9, -9), (0, 9)))
    cube = Cube(data, flags=flags, pixel_size_um=1000)
    found = segment(cube, Recipe(classes=(everything, PixelClass(name="again", union=("all",)))))
    first = found.classes["all"]
    assert first.spectrum.mean == pytest.approx([0.092] * 2, abs=1e-4)
    assert (first.pixels, first.flagged, first.area_mm2, first.shared) == (100, 20, 80, 100)
    assert found.objects["all"].area_mm2.tolist() == [80] and "areas overlap" in repr(found)


@given(seed=st.integers(0, 999), strip=st.integers(1, 25), fill=st.floats(0.1, 1))
def test_objects_are_scipys_whatever_the_strips(seed, strip, fill):
    rng = np.random.default_rng(seed)
    labels = (rng.integers(1, 3, (23, 31)) * (rng.random((23, 31)) < fill)).astype(np.uint8)
    flagged = rng.random(labels.shape) < 0.2
    strips = ((labels[top : top + strip], flagged[top : top + strip]) for top in range(0, 23, strip))
    for label, found in enumerate(find_objects(strips, {1: "a", 2: "b"}, None).values(), 1):
        numbered, count = ndimage.label(labels == label, np.ones((3, 3)))
        assert np.array_equal(object_numbers(labels == label), numbered)
        expected = []
        for number, (rows, columns) in enumerate(ndimage.find_objects(numbered), 1):
            y, x = np.nonzero(numbered == number)
            box = (columns.start, rows.start, columns.stop, rows.stop)
            expected.append((len(x), flagged[y, x].sum(), x.mean(), y.mean(), *box))
        ours = np.column_stack([found.pixels, found.flagged, found.centre_px, found.box_px])
        assert found.count == count and sorted(map(tuple, ours)) == sorted(expected)
        assert (np.diff(found.pixels) <= 0).all()


def test_objects_too_small_to_be_listed_are_counted_and_hide_no_larger_one(monkeypatch):
    monkeypatch.setattr("bandrig.analysis.multivariate.objects.MAX_LISTED", 5)
    labels = np.random.default_rng(0).integers(0, 6, (200, 40), np.uint8)
    strips = ((labels[top : top + 10], np.zeros((10, 40), bool)) for top in range(0, 200, 10))
    for label, found in enumerate(find_objects(strips, {1: "a", 2: "b"}, None).values(), 1):
        numbered, count = ndimage.label(labels == label, np.ones((3, 3)))
        assert found.count == count
        assert found.pixels.tolist() == sorted(np.bincount(numbered.ravel())[1:], reverse=True)[:5]


def test_results_are_short_in_a_notebook_and_names_stay_text():
    data, stripes, spectra = patch_cube()
    cube, names = replace(Cube(data), quantity="reflectance"), ["<b>", "b", "c", "d"]
    classes, regression = classify(cube, stripes + 1, names=names), regress(cube, stripes == 1)
    results = [pca(cube), band_statistics(cube), segment(cube), regression, regression.pls, regression.model(), classes]
    results += [predict(cube, regression.model()), classes.model, match(cube, spectra), unmix(cube, spectra)]
    for result in [*results, classes.objects["b"], classes.classes["b"], segment(cube).recipe]:
        assert 20 < len(repr(result)) < 1000 and result._repr_html_().startswith("<table><tr><th>"), type(result)
    assert np.array_equal(np.asarray(cube), data) and len(repr(cube)) < 120
    assert "&lt;b&gt;" in classes._repr_html_() and classes.table.records[1]["Pixels"] == 1200
