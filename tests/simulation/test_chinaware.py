import numpy as np
import pytest

from bandrig.simulation.chinaware import FIELD_MM, SCALE_START_MM, chinaware
from bandrig.simulation.targets import registration_target


@pytest.fixture(scope="module")
def piece():
    return chinaware(512, 512)


@pytest.mark.parametrize("shape", [(16, 16), (1, 1), (17, 301), (240, 31), (96, 128)])
@pytest.mark.parametrize("make", [chinaware, registration_target])
def test_any_size_gives_shares_that_add_up_to_one(make, shape):
    scene = make(*shape)
    assert scene.labels.shape == scene.mixed.shape == shape
    assert scene.amounts.dtype == np.float32
    assert scene.amounts.min() >= 0
    np.testing.assert_allclose(scene.amounts.sum(axis=0), 1, atol=1e-5)
    np.testing.assert_array_equal(scene.labels, scene.amounts.argmax(axis=0))


def test_the_seed_changes_the_brushwork_and_not_the_layout():
    first, again, other = (chinaware(128, 128, seed) for seed in (1, 1, 2))
    np.testing.assert_array_equal(first.amounts, again.amounts)
    assert 0.7 < (first.labels == other.labels).mean() < 0.99


def test_every_material_is_plausible_and_has_pure_pixels(piece):
    assert piece.materials.range_nm == (350, 1100)
    assert 0.02 < piece.materials.values.min() < piece.materials.values.max() < 0.95
    for name in piece.materials.names:
        assert (piece.mask(name) & ~piece.mixed).sum() > 300, name
    assert 0.05 < piece.mixed.mean() < 0.3


def test_bright_red_crosses_the_middle_strips(piece):
    red = piece.mask("bright red")
    assert red[231:281].sum() > 1000
    assert red[:, 231:281].sum() > 1000


def test_the_two_reds_meet_in_the_first_score_plot_and_part_in_the_second(piece):
    weights = np.array([piece.wavelength_nm == nm for nm in (460, 500, 540, 580, 630, 680)], float)
    loadings = np.linalg.eigh(np.cov([piece.weighted(band).ravel() for band in weights]))[1][:, ::-1]
    bright, dark = (piece.materials.values[piece.materials.index(name)] for name in ("bright red", "dark red"))
    apart = weights @ (bright - dark) @ loadings
    assert np.hypot(*apart[:2]) < 0.02
    assert np.hypot(*apart[2:4]) > 0.1


@pytest.mark.parametrize("shape", [(512, 512), (600, 900)])
def test_the_long_marks_are_a_millimetre_apart(shape):
    scene = chinaware(*shape)
    ink = scene.amounts[scene.materials.index("black"), round(0.044 * shape[0])]
    at_mm = (np.arange(shape[1]) + 0.5) * FIELD_MM / shape[1] - SCALE_START_MM
    marks = [np.average(at_mm, weights=ink * (np.abs(at_mm - mark) < 0.3)) for mark in range(8)]
    np.testing.assert_allclose(marks, range(8), atol=0.004)


def test_the_target_is_neutral_and_never_repeats():
    target = registration_target(256, 256)
    assert not np.ptp(target.materials.values, axis=1).any()
    image = target.reflectance()[0]
    assert image.reshape(8, 32, 8, 32).std(axis=(1, 3)).min() > 0.15
    likeness = np.fft.fftshift(np.fft.ifft2(np.abs(np.fft.fft2(image - image.mean())) ** 2).real)
    peak = likeness[128, 128]
    likeness[123:134, 123:134] = 0
    assert likeness.max() < 0.2 * peak
