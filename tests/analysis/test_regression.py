import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from multivariate_support import (
    TABLE_6_PCR,
    TABLE_6_PLS,
    TABLE_7,
    WAVELENGTH_NM,
    appendix_strip,
    mixed_cube,
    patch_cube,
    pixels_of,
)
from sklearn.cross_decomposition import PLSRegression
from sklearn.decomposition import PCA
from sklearn.linear_model import LinearRegression, Ridge
from sklearn.model_selection import KFold, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from bandrig import Cube, InputError, predict, regress
from bandrig.analysis.multivariate import GOOD, OVERFIT, UNDERFIT, PixelCounts, load_model


@pytest.fixture(scope="module")
def paper():
    return regress(*appendix_strip(), ridge=[1000 * c for c in TABLE_7])


def noisy_y(data, seed=0, noise=30):
    rng = np.random.default_rng(seed)
    return np.tensordot(rng.standard_normal(len(data)), data, 1) + noise * rng.standard_normal(data.shape[1:])


def test_tables_5_6_and_7_of_the_paper(paper):
    assert paper.y_kind == "binary"
    assert paper.pls.coefficients == pytest.approx(np.array(TABLE_6_PLS), abs=0.001)
    assert paper.pcr.coefficients == pytest.approx(np.array(TABLE_6_PCR), abs=0.001)
    assert paper.pcr.coefficients[0] == pytest.approx(TABLE_6_PCR[0], abs=1e-5)
    assert paper.ridge.coefficients == pytest.approx(np.array(list(TABLE_7.values())), abs=0.001)
    appendix = [-0.6981679, 2.6855876, -4.4029753, 1.4505803, 1.4985948, -1.9918630]
    assert paper.mlr.coefficients[0] == pytest.approx(appendix, abs=1e-4)
    assert paper.pls.ssx_percent == pytest.approx([6.41, 99.5, 99.92, 99.98, 99.99, 100], abs=0.05)
    assert paper.pls.ssy_percent == pytest.approx([39.5, 40.8, 66.5, 69.8, 71.1, 71.1], abs=0.1)
    assert paper.pls.xval == pytest.approx([0.62, 0.98, 0.57, 0.90, 0.96, 1.00], abs=0.02)


def test_suggestions_fall_among_the_good_models_of_the_paper(paper):
    assert paper.pls.suggested in (3, 4)
    assert 50e3 <= paper.ridge_path.suggested <= 500e3


@pytest.mark.parametrize("scale", [False, True])
def test_fits_and_cross_validation_agree_with_scikit_learn(scale):
    data = mixed_cube(rows=42)
    y = noisy_y(data)
    x, result = pixels_of(data), regress(data, y, scale=scale, ridge=[300])
    peers = {
        ("pls", 3): [PLSRegression(3, scale=False)],
        ("pcr", 4): [PCA(4, svd_solver="full"), LinearRegression()],
        ("ridge", 300): [Ridge(300)],
        ("mlr", None): [LinearRegression()],
    }
    for choice, steps in peers.items():
        peer, model = make_pipeline(StandardScaler(with_std=scale), *steps), result.model(*choice)
        ours = predict(data, model, dtype=np.float64).image.ravel()
        assert ours == pytest.approx(peer.fit(x, y.ravel()).predict(x), abs=1e-8)
        errors = cross_val_predict(peer, x, y.ravel(), cv=KFold(7)) - y.ravel()
        assert model.rmsecv == pytest.approx(np.sqrt(np.mean(errors**2)), rel=1e-9)


def test_classes_agree_with_scikit_learn_and_are_found_outside_the_region():
    data, labels, _ = patch_cube()
    result = regress(data, labels, region="0:21,:")
    assert (result.y_kind, result.levels) == ("classes", (0, 1, 2, 3))
    peer = PLSRegression(2, scale=False, tol=1e-24, max_iter=5000)
    peer.fit(pixels_of(data[:, :21]), np.eye(4)[labels[:21].ravel()])
    assert result.pls.coefficients[1] == pytest.approx(peer.coef_, abs=1e-8)
    assert np.array_equal(predict(data, result.model()).image, labels)
    assert regress(data, labels, kind="continuous").pls.coefficients.shape == (6, 6)


def test_a_label_of_0_is_announced_as_a_class_until_the_labels_are_the_mask_too(caplog):
    data, labels, _ = patch_cube()
    caplog.set_level("INFO", "bandrig")
    assert regress(data, labels, mask=labels).model().skilled and "0 is a class" not in caplog.text
    regress(data, labels)
    assert f"0 is a class too, with {np.mean(labels == 0):.0%} of the pixels" in caplog.text


def test_the_rest_of_the_image_is_a_test_set():
    data = mixed_cube()
    y = noisy_y(data)
    result = regress(data, y, region=np.s_[5:30, 10:20])
    outside = np.ones(y.shape, bool)
    outside[5:30, 10:20] = False
    errors = predict(data, result.model("pls", 2), dtype=np.float64).image - y
    assert result.rmsep(result.pls)[1] == pytest.approx(np.sqrt(np.mean(errors[outside] ** 2)))
    strip = regress(data, y[5:30, 10:20], region=np.s_[5:30, 10:20])
    assert strip.pls.coefficients == pytest.approx(result.pls.coefficients)
    assert strip.test is None


@given(seed=st.integers(0, 999), flat=st.booleans())
def test_bad_pixels_stay_out(seed, flat):
    data = mixed_cube(seed=seed)
    y, flags = noisy_y(data, seed), np.zeros(data.shape, np.uint8)
    mask, flagged, unknown = np.random.default_rng(seed).random((3, 40, 50)) < np.reshape([0.7, 0.1, 0.1], (3, 1, 1))
    mask[3 if flat else 40 :] = False
    flags[2][flagged], data[2][flagged], y[unknown] = 4, 1e6, np.nan
    good = mask & ~flagged & ~unknown
    result = regress(Cube(data, flags=flags), y, mask=mask)
    counts = good.sum(), (~mask).sum(), (mask & flagged).sum(), (mask & ~flagged & unknown).sum()
    assert result.pixels == PixelCounts(*counts)
    assert len(result.validation.blocks) == 7
    assert result.mlr.coefficients[0] == pytest.approx(LinearRegression().fit(data[:, good].T, y[good]).coef_)


@pytest.mark.parametrize("scale", [False, True])
def test_constant_and_repeated_bands_change_no_prediction(scale):
    data = mixed_cube(4)
    y = noisy_y(data)
    padded = np.concatenate([data, data[:1], np.full_like(data[:1], 0.1)])
    result, expected = regress(padded, y, scale=scale), predict(data, regress(data, y).model("mlr")).image
    for choice in [("mlr",), ("pls", 6), ("pcr", 6), ("ridge", 0)]:
        assert predict(padded, result.model(*choice)).image == pytest.approx(expected, abs=1e-2)
        assert result.model(*choice).coefficients[0, 5] == pytest.approx(0, abs=1e-9)
    assert np.isfinite(list(result.search_errors.values())).all()


@pytest.mark.parametrize("spot", [np.s_[20:26, 30:36], np.s_[21:22, 10:70]])
def test_a_small_spot_is_shared_among_the_blocks_so_that_its_rank_is_found(spot):
    data, _, _ = patch_cube(noise=0.001)
    y = np.zeros(data.shape[1:], bool)
    y[spot] = True
    data[2][y] += 0.03
    result = regress(data, y)
    assert result.pls.suggested == 4
    assert np.array_equal(predict(data, result.model()).labels, y)


def test_one_band_and_a_class_within_one_block():
    data = mixed_cube(1)
    y = np.zeros((40, 50), bool)
    y[:3] = data[0, :3] > 2000
    result = regress(data, y)
    assert result.model_at(result.map.best).rmsecv <= result.model().rmsecv * (1 + 1e-9)
    assert np.isfinite(result.map.shading().rmsecv).all()


@pytest.mark.parametrize(
    ("y", "options", "message"),
    [
        (np.ones((50, 40)), {}, "y image is 50 × 40, but the cube is 40 × 50"),
        (np.zeros((40, 50), bool), {}, "nothing to predict"),
        (np.full((40, 50), np.nan), {}, "2,000 NaN"),
        (np.eye(40, 50), {"mask": np.zeros((40, 50))}, "mask is empty"),
        (np.eye(40, 50), {"ranks": 7}, "6 bands give 1 to 6 components, not 7"),
        (np.eye(40, 50), {"ridge": [-1]}, "ridge constant"),
        (np.eye(40, 50), {"folds": 1}, "folds"),
        (np.arange(2000).reshape(40, 50), {"kind": "classes"}, "more than 32"),
    ],
)
def test_bad_input_is_named(y, options, message):
    with pytest.raises(InputError, match=message):
        regress(mixed_cube(), y, **options)


def test_a_saved_model_predicts_the_same_and_only_for_its_kind_of_cube(tmp_path):
    data = mixed_cube()
    cube = Cube(data, WAVELENGTH_NM, quantity="reflectance")
    model = regress(cube, noisy_y(data), bands="2-5").model()
    model.save(tmp_path / "model.yaml")
    assert np.array_equal(predict(cube, tmp_path).values, predict(data, model).values)
    with pytest.raises(InputError, match="bands at 460"):
        predict(Cube(data, WAVELENGTH_NM + 10, quantity="reflectance"), tmp_path)
    with pytest.raises(InputError, match="quantity"):
        predict(Cube(data, WAVELENGTH_NM, quantity="counts"), tmp_path)
    text = (tmp_path / "model.yaml").read_text()
    edited = text.replace("[2, 3, 4, 5]", "[2, 3]")
    for changed, message in [
        (text.replace("version: 2", "version: 3"), "Upgrade"),
        (edited, "fails its checksum"),
        (edited[: edited.index("checksum")], "uses 2 bands"),
    ]:
        (tmp_path / "model.yaml").write_text(changed)
        with pytest.raises(InputError, match=message):
            load_model(tmp_path)


def test_a_place_on_the_map_gives_back_its_vector(paper):
    found = paper.map
    for family in (paper.pls, paper.pcr, paper.ridge):
        for label, vector, error in zip(family.labels, family.coefficients, family.rmsecv, strict=True):
            model = paper.model_at(found.points[found.labels.index(label)])
            assert model.coefficients[0] == pytest.approx(vector, abs=1e-9)
            assert model.rmsecv == pytest.approx(error)
    # Any other place gives a vector that the map would put at that very place.
    axes = np.linalg.lstsq(np.array([found.vector_at(point)[0] for point in found.points]), found.points)[0]
    assert found.vector_at([3.0, 0.7])[0] @ axes == pytest.approx([3.0, 0.7])


def test_the_map_shows_under_and_overfitting_and_the_search_is_judged_fairly():
    data = mixed_cube(30, 7, 9)
    result = regress(data, noisy_y(data, noise=250), ranks=30)
    found, shading = result.map, result.map.shading(300)

    def verdict(x, y):
        return shading.verdict[np.abs(shading.y - y).argmin(), np.abs(shading.x - x).argmin()]

    assert verdict(*found.points[found.labels.index("PLS 30")]) == OVERFIT
    assert verdict(*found.points[-1]) == UNDERFIT
    assert verdict(*found.best) == GOOD
    flattering = result.model_at(found.best).rmsecv
    assert flattering <= min(family.rmsecv.min() for family in (result.pls, result.pcr, result.ridge))
    assert flattering < result.search_errors["map"] < result.search_errors["mlr"]
    assert result.search_errors["mlr"] == pytest.approx(result.mlr.rmsecv[0])


def test_the_judged_error_is_that_of_searching_without_each_block():
    data = mixed_cube(rows=40, columns=10)
    y = noisy_y(data)
    errors = []
    for block in range(4):
        others = np.arange(40) // 10 != block
        inner = regress(data[:, others], y[others], folds=3)
        errors.append(predict(data[:, ~others], inner.model_at(inner.map.best), dtype=float).image - y[~others])
    assert regress(data, y, folds=4).search_errors["map"] == pytest.approx(np.sqrt(np.mean(np.square(errors))))
