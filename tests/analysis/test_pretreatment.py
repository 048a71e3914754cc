import numpy as np
import pytest
import spectral
from hypothesis import given
from hypothesis import strategies as st
from multivariate_support import WAVELENGTH_NM, patch_cube, pixels_of
from scipy.signal import savgol_filter

from bandrig import Cube, InputError, pca, predict, regress, segment
from bandrig.analysis.multivariate import Recipe, load_recipe
from bandrig.analysis.multivariate.pretreatment import Pretreatment
from bandrig.analysis.multivariate.selection import Selection


def treated(steps, data, wavelength_nm=None):
    return Pretreatment.fit(steps, Selection.of(Cube(data, wavelength_nm)))(data.reshape(len(data), -1))


@pytest.fixture
def data():
    return np.random.default_rng(0).uniform(0.05, 0.9, (15, 4, 5))


def test_the_steps_follow_their_definitions(data):
    flat = data.reshape(15, -1)
    assert treated("unit-length", data) == pytest.approx(flat / np.linalg.norm(flat, axis=0))
    assert treated("SNV", data) == pytest.approx((flat - flat.mean(axis=0)) / flat.std(axis=0, ddof=1))
    assert treated("Kubelka Munk", data) == pytest.approx((1 - flat) ** 2 / (2 * flat))
    for order, name in enumerate(["smooth", "derivative", "second-derivative"]):
        expected = savgol_filter(-np.log10(flat), 9, 2, order, 20, axis=0)
        assert treated(["absorbance", f"{name}:9"], data, 400 + 20 * np.arange(15)) == pytest.approx(expected)


def test_a_derivative_is_by_wavelength_where_bands_are_uneven_and_out_of_order():
    nm = np.array([540.0, 400, 700, 430, 610])
    assert treated("derivative", (nm**2)[:, None, None] / 1e6, nm)[:, 0] == pytest.approx(2 * nm / 1e6)


@given(seed=st.integers(0, 999), bands=st.integers(3, 30))
def test_continuum_removal_is_spectral_pythons(seed, bands):
    rng = np.random.default_rng(seed)
    nm, data = np.sort(rng.uniform(400, 1000, bands)), rng.uniform(0.05, 0.9, (bands, 2, 3))
    assert pytest.approx(spectral.remove_continuum(pixels_of(data), nm)) == treated("continuum", data, nm).T


def test_mnf_whitens_the_noise_and_so_finds_a_faint_pattern_first():
    rng = np.random.default_rng(0)
    noise = np.tensordot(rng.standard_normal((5, 5)) * [30, 10, 3, 1, 0.3], rng.standard_normal((5, 120, 120)), 1)
    stripes = np.broadcast_to(np.arange(120) // 10 % 2, (120, 120))
    data = noise + np.multiply.outer([4, -3, 2, 5, -4], stripes)
    model = pca(data, pretreat="mnf")
    assert np.cov(model.pretreatment(noise.reshape(5, -1))) == pytest.approx(np.eye(5), abs=0.1)
    plain, whitened = (abs(np.corrcoef(m.scores(data, 1).ravel(), stripes.ravel())[0, 1]) for m in (pca(data), model))
    assert plain < 0.2 and whitened > 0.85


def test_recipes_and_models_keep_their_pretreatment(tmp_path):
    data, labels, _ = patch_cube()
    cube, shaded = Cube(data, WAVELENGTH_NM), Cube(data * np.linspace(0.3, 1, 60)[:, None], WAVELENGTH_NM)
    found = segment(cube, pretreat="unit-length,smooth,mnf", classes=4)
    found.recipe.save(tmp_path / "recipe.yaml")
    assert load_recipe(tmp_path).model.pretreatment.names == ("unit-length", "smooth:3", "mnf")
    assert np.array_equal(segment(shaded, tmp_path).labels, found.labels)
    regress(cube, labels == 1, pretreat="snv").model().save(tmp_path / "model.yaml")
    assert predict(shaded, tmp_path).values == pytest.approx(predict(cube, tmp_path).values, abs=1e-4)
    Recipe(pretreat="snv").save(tmp_path / "typed.yaml")
    assert segment(cube, tmp_path / "typed.yaml", classes=2).model.pretreatment.names == ("snv",)


def test_automatic_classes_see_through_shading_but_keep_white_grey_and_black_apart():
    data, labels, _ = patch_cube(noise=0.004)
    found = segment(data * np.linspace(0.25, 1, 60)[:, None])
    assert found.model.pretreatment.names == ("unit-length",)
    assert len(set(zip(labels.ravel(), found.labels.ravel(), strict=True))) == len(found.classes) == 4
    greys = np.array([0.05, 0.3, 0.55, 0.8])[labels] + 0.004 * np.random.default_rng(0).standard_normal(data.shape)
    assert sorted(segment(greys).counts.values()) == [1200] * 4


@pytest.mark.parametrize(
    ("steps", "cube", "message"),
    [
        ("snw", {}, "Did you mean 'snv'"),
        ("derivative:4", {}, "odd number"),
        ("derivative:17", {}, "wider than the 15 bands"),
        ("snv:3", {}, "takes no number"),
        ("kubelka-munk", {"quantity": "counts"}, "needs reflectance"),
    ],
)
def test_a_step_that_cannot_apply_is_refused(steps, cube, message, data):
    with pytest.raises(InputError, match=message):
        pca(Cube(data, **cube), pretreat=steps)
