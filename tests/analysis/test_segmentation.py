from itertools import combinations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from matplotlib.path import Path
from multivariate_support import WAVELENGTH_NM, mixed_cube, patch_cube, pixels_of

from bandrig import Cube, InputError, pca, segment
from bandrig.analysis.multivariate import (
    FeatureSpace,
    PixelClass,
    Recipe,
    ScorePlot,
    Shape,
    best_subset,
    histograms,
    load_recipe,
    reduce_to,
    selection,
    subsets,
    tiles,
)


@given(seed=st.integers(0, 9999), corners=st.integers(3, 60), reach=st.sampled_from([0.01, 1, 3, 1000]))
def test_a_polygon_selects_what_matplotlib_does(seed, corners, reach):
    rng = np.random.default_rng(seed)
    x, y = rng.standard_t(3, (2, 100, 200)).astype(np.float32)
    x[0, :5], y[1, :5], x[2, :5] = np.nan, np.nan, np.inf
    polygon = reach * rng.standard_normal((corners, 2))
    expected = Path(polygon).contains_points(np.column_stack([x.ravel(), y.ravel()])).reshape(x.shape)
    for limits in (None, [(-1, 0.5), (-0.2, 2)]):
        assert np.array_equal(ScorePlot(x, y, limits).select(polygon), expected)


def test_neighbouring_polygons_share_out_the_points_on_their_border():
    y, x = np.mgrid[:10, :10].astype(np.float32)
    plot = ScorePlot(x, y, [(0, 10), (0, 10)])
    assert np.array_equal(plot.select([(2, 3), (5, 3), (5, 7), (2, 7)]), (x >= 2) & (x < 5) & (y >= 3) & (y < 7))
    assert not plot.select([(0, 0), (9, 9)]).any()


def test_a_region_of_the_image_has_its_place_in_the_plot():
    data, labels, _ = patch_cube()
    space = FeatureSpace(pca(data), Cube(data))
    plot, (x, y) = space.plot(1, 2), space.scores([1, 2])
    found = plot.locate(labels == 1)
    expected = np.histogram2d(*np.float64([y[labels == 1], x[labels == 1]]), 510, [found.y_limits, found.x_limits])[0]
    assert np.array_equal(found.counts, expected)
    assert plot.density.counts.sum() == labels.size


def box(plot, left, right, bottom=-1e4, top=1e4):
    return {"plot": plot, "polygon": [(left, bottom), (right, bottom), (right, top), (left, top)]}


def test_a_saved_recipe_replays_to_the_very_same_pixels(tmp_path, monkeypatch):
    data = mixed_cube(rows=70, columns=91).astype(np.float32)
    data[3, 5, 5] = np.nan
    cube = Cube(data, WAVELENGTH_NM, quantity="reflectance", pixel_size_um=14)
    model = pca(cube, bands="2-6")
    space = FeatureSpace(model, cube)
    t1, t3 = space.scores([1, 3])
    # Edges that pass exactly through pixels would show any loss of digits.
    edge, other = float(t1[9, 9]), float(t3[7, 7])
    classes = [
        PixelClass(name="a", colour="#ff0000", **box((1, 2), edge, 1e4)),
        PixelClass(name="both: ü", intersection=["a", Shape(**box((3, 4), other, 1e4))]),
        PixelClass(name="either", union=["a", Shape(**box((3, 4), other, 1e4))]),
        PixelClass(name="no", difference=["either", "both: ü", Shape(intersection=["a"])]),
    ]
    a, b = t1 >= edge, t3 >= other
    expected = {"a": a, "both: ü": a & b, "either": a | b, "no": b & ~a}
    Recipe(model, classes).save(tmp_path / "recipe.yaml")
    drawn = space.masks(Recipe(model, classes))
    monkeypatch.setattr(selection, "TILE_VALUES", 3000)
    monkeypatch.setattr(tiles, "THREADED_VALUES", 3000)
    result = segment(cube, tmp_path / "recipe.yaml")
    assert result.recipe.classes == tuple(classes)
    for name, mask in expected.items():
        assert np.array_equal(drawn[name], mask)
        assert np.array_equal(result.mask(name), mask)
        assert result.classes[name].area_mm2 == pytest.approx(mask.sum() * 0.014**2)
        assert result.classes[name].spectrum.mean == pytest.approx(data[:, mask].mean(axis=1, dtype=float))
    assert (result.unclassified, result.overlapping) == ((~(a | b)).sum(), (a | b).sum())
    assert np.array_equal(result.labels, np.select([b & ~a, a], [4, 3]))
    part = segment(data, tmp_path / "recipe.yaml", region="10:30,3:50", mask=b)
    assert np.array_equal(part.mask("a")[10:30, 3:50], (a & b)[10:30, 3:50])
    assert part.counts["a"] == part.mask("a").sum() == (a & b)[10:30, 3:50].sum()
    with pytest.raises(InputError, match="quantity"):
        segment(Cube(data, WAVELENGTH_NM), tmp_path / "recipe.yaml")


def test_automatic_classes_are_the_planted_ones_and_replay_on_the_next_cube(tmp_path):
    data, labels, _ = patch_cube()
    flags = np.zeros(data.shape, np.uint8)
    flags[0, :3], data[0, :3] = 1, 50
    result = segment(Cube(data, flags=flags))
    assert len(result.classes) == 4
    assert len(set(zip(labels[3:].ravel(), result.labels[3:].ravel(), strict=True))) == 4
    assert result.unclassified == 0
    assert sum(found.flagged for found in result.classes.values()) == 240
    result.recipe.save(tmp_path / "recipe.yaml")
    assert np.array_equal(segment(patch_cube(seed=1)[0], tmp_path / "recipe.yaml").labels[3:], result.labels[3:])
    assert len(segment(data, classes=7).classes) == 7


def test_a_typed_recipe_without_a_model_gets_one_and_an_empty_class_is_named(tmp_path, caplog):
    (tmp_path / "r.yaml").write_text(
        "scale: true\nclasses:\n- {name: 1, plot: [1, 2], polygon: [[0, -99], [1e2, 0], [0, 99]]}\n"
        "- {name: nothing, difference: [1, 1]}\n"
    )
    data = mixed_cube()
    result = segment(data, tmp_path / "r.yaml")
    assert np.array_equal(result.mask("1"), pca(data, scale=True).scores(data, 1)[0] > 0)
    assert result.counts["nothing"] == 0
    assert "is in: nothing" in caplog.text


TRIANGLE = "polygon: [[0, 0], [1, 0], [0, 1]]"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (f"classes: [{{name: a, {TRIANGLE}}}]", r"classes\[1\].*plot"),
        (f"classes: [{{name: a, plot: [1, 7], {TRIANGLE}}}]", "no component 7"),
        ("classes: [{name: a, plot: [1, 2], polygon: [[0, 0], [1, 1]]}]", "at least 3"),
        ("classes: [{name: a, unoin: [b]}]", "Did you mean 'union'"),
        ("classes: [{name: a, union: [a]}]", "not a class above it"),
        ("classes: [{name: a, centre: [1]}, {name: a, centre: [2]}]", "Two classes"),
        ("format_version: 3", "Upgrade"),
        ("kind: regression model", "a recipe file is needed"),
    ],
)
def test_a_bad_recipe_is_explained(text, message, tmp_path):
    (tmp_path / "r.yaml").write_text(text)
    with pytest.raises(InputError, match=message):
        segment(mixed_cube(), load_recipe(tmp_path / "r.yaml"))


@pytest.mark.parametrize("limit", [10**6, 0])
def test_the_best_subset_is_the_best_of_all_by_least_squares(limit, monkeypatch):
    monkeypatch.setattr(subsets, "MAX_EXHAUSTIVE", limit)
    data = mixed_cube(8)
    x = pixels_of(data) - data.mean(axis=(1, 2))
    left = {s: ((x - x[:, s] @ np.linalg.lstsq(x[:, s], x)[0]) ** 2).sum() for s in combinations(range(8), 3)}
    found = best_subset(pca(data), 3)
    assert found.model.bands == min(left, key=left.get)
    assert found.retained_percent == pytest.approx(100 * (1 - min(left.values()) / (x**2).sum()))
    assert found.exhaustive == bool(limit)


def test_a_subset_beside_the_full_model():
    cube = Cube(mixed_cube(), WAVELENGTH_NM)
    full = pca(cube, scale=True)
    found = reduce_to(full, ["460 nm", "540 nm", "630 nm"])
    assert found.model.loadings == pytest.approx(pca(cube, scale=True, bands="460,540,630").loadings)
    both = np.vstack([full.scores(cube), found.model.scores(cube)]).reshape(9, -1)
    assert found.score_correlation == pytest.approx(np.corrcoef(both)[:6, 6:], abs=1e-6)
    with pytest.raises(InputError, match="1 to 6"):
        best_subset(full, 7)


@pytest.mark.parametrize("dtype", [np.uint16, np.float32])
def test_histograms_agree_with_numpy(dtype):
    data = mixed_cube().astype(dtype)
    data[1] = 7
    found = histograms(data, region="3:,:")
    for band, edges, counts in zip(data[:, 3:], found.edges, found.counts, strict=True):
        assert np.array_equal(counts, np.histogram(band.astype(float), edges)[0])
