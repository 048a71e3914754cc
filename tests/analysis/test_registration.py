from itertools import combinations, pairwise, product

import numpy as np
import pytest
from PIL import Image
from registration_support import (
    Lens,
    chart_labels,
    china_band,
    disc_centroids,
    error_px,
    llanos_discs,
    noisy,
    photograph,
    random_alignment,
    target,
)
from scipy import ndimage
from skimage.registration import phase_cross_correlation

from bandrig import load_rig, open_rig
from bandrig.analysis.errors import InputError
from bandrig.analysis.registration import Alignment, displace, measure_alignment
from bandrig.simulation.chinaware import chinaware
from support import shared

SIZE = 320
SHAPE = (SIZE, SIZE)
SLIGHT = Alignment((0.3, -0.2), 1.002)


def china_pair(truth, bands_nm=(500, 540), blur_px=0.0, std=0.002, seed=0):
    rng = np.random.default_rng(seed)
    reference = noisy(photograph(china_band(SIZE, bands_nm[0]), SIZE), rng, std)
    return reference, noisy(photograph(china_band(SIZE, bands_nm[1]), SIZE, truth, blur_px), rng, std)


def assert_close(measurement, truth, shape=SHAPE, bound_px=0.4):
    assert error_px(measurement, truth, shape) < min(0.1, measurement.uncertainty_px)
    assert measurement.edge_uncertainty_px < bound_px


@pytest.mark.parametrize("bands_nm", [(460, 500), (540, 580), (580, 630), (680, 630)])
@pytest.mark.parametrize("seed", range(3))
def test_bands_of_chinaware_are_measured(bands_nm, seed):
    truth = random_alignment(np.random.default_rng([seed, *bands_nm]))
    measurement = measure_alignment(*china_pair(truth, bands_nm))
    assert_close(measurement, truth)
    assert measurement.residual_px == measurement.least_blur_px == 0


@pytest.mark.parametrize("gain", [0.1, -1, 4000])
def test_a_faint_or_reversed_band_is_measured(gain):
    reference, band = china_pair(SLIGHT, std=0)
    measurement = measure_alignment(reference, noisy(0.9 + gain * band, np.random.default_rng(0), 0.002))
    assert_close(measurement, SLIGHT)
    assert 0.3 < measurement.least_displacement_px(SHAPE) < SLIGHT.worst_px(SHAPE)


@pytest.mark.parametrize("blur_px", [0.8, 1.5, 2.5])
def test_blur_is_measured_with_its_sign(blur_px):
    sharp, soft = china_pair(SLIGHT, blur_px=blur_px)
    forward, backward = measure_alignment(sharp, soft), measure_alignment(soft, sharp)
    assert_close(forward, SLIGHT)
    assert forward.blur_px == pytest.approx(blur_px, abs=0.15)
    assert backward.blur_px == pytest.approx(-blur_px, abs=0.15)
    assert backward.least_blur_px < 0 < forward.least_blur_px < blur_px


@pytest.mark.parametrize(
    "terms",
    [
        {"rotation_deg": 0.1},
        {"rotation_deg": -1.5},
        {"radial_px": 2},
        {"radial_px": -1.5, "axis": 0.2j, "rotation_deg": 0.3},
    ],
    ids=str,
)
def test_rotation_and_lateral_colour_of_third_order_are_measured(terms):
    lens, rng = Lens(SIZE, 1.3 - 0.4j, **terms), np.random.default_rng(0)
    reference = noisy(Lens(SIZE).photograph(china_band(SIZE, 460)), rng, 0.002)
    found = measure_alignment(reference, noisy(lens.photograph(china_band(SIZE, 500)), rng, 0.002))
    assert lens.error_px(found.alignment) < min(0.3, found.uncertainty_px)
    assert found.edge_uncertainty_px < 0.35
    assert found.alignment.rotation_deg == pytest.approx(lens.rotation_deg, abs=0.02)
    assert bool(found.alignment.radial_px) == bool(lens.radial_px)


def test_a_part_that_lies_apart_is_in_the_bound():
    reference = photograph(target(192), 192)
    band = reference.copy()
    band[48:96, 96:144] = photograph(target(192), 192, Alignment((0.6, 0)))[48:96, 96:144]
    found = measure_alignment(reference, band)
    assert found.alignment.worst_px(band.shape) < 0.1
    assert 0.6 < found.residual_px < found.edge_uncertainty_px < 1


@pytest.mark.parametrize("pitch_px", [7, 14, 49])
@pytest.mark.parametrize("apart_px", [120, 205])
def test_a_rules_ticks_do_not_pass_for_a_match(pitch_px, apart_px):
    strip = ndimage.gaussian_filter(np.random.default_rng(0).random((256, 500)), 2) * 3 - 1
    strip[:60] = 0.9
    strip[10:50, ::pitch_px] = strip[50:53] = 0.05
    strip = ndimage.gaussian_filter(strip, 0.7)
    found = measure_alignment(strip[:, apart_px : apart_px + 256], strip[:, :256])
    assert (found is None) == (apart_px == 205)
    assert found is None or error_px(found, Alignment((0, apart_px)), (256, 256)) < found.uncertainty_px


def test_every_pair_of_real_discs_is_measured_though_they_repeat():
    bands = llanos_discs()[1::2]
    centroids = disc_centroids(bands) - (np.array(bands[0].shape) - 1) / 2
    for first, second in combinations(range(3), 2):
        found = measure_alignment(bands[first], bands[second])
        left = centroids[first] + found.alignment.displacement_px(centroids[first]) - centroids[second]
        assert np.linalg.norm(left, axis=1).max() < 0.2 < found.least_displacement_px(bands[0].shape)


@pytest.mark.parametrize("told", ["no", "mask", "nan"])
def test_hot_pixels_and_glints_that_stay_put_do_not_hold_the_answer_at_zero(told):
    rng = np.random.default_rng(1)
    bad = (rng.random(SHAPE) < 5e-4) | ndimage.binary_dilation(rng.random(SHAPE) < 3e-5, iterations=3)
    pair = [np.where(bad, np.nan if told == "nan" else 1.6, image) for image in china_pair(SLIGHT)]
    assert_close(measure_alignment(*pair, ~bad if told == "mask" else None), SLIGHT)


def test_a_large_oblong_frame_is_measured():
    scene, truth = chinaware(900, 1500), Alignment((-19.4, 18.7), 0.99)
    first, second = (scene.weighted(1.0 * (scene.wavelength_nm == nm)) for nm in (580, 630))
    centre = np.array([449.5, 749.5])
    second = ndimage.affine_transform(second, np.eye(2) / 0.99, centre - (centre + truth.shift_px) / 0.99)
    assert_close(measure_alignment(first, second), truth, (900, 1500), 0.1)


def test_the_target_gives_a_hundredth_of_a_pixel():
    truth = Alignment((7.37, -0.61), 1.006)
    measurement = measure_alignment(photograph(target(192), 192), photograph(target(192), 192, truth))
    assert error_px(measurement, truth, (192, 192)) < 0.01
    assert measurement.precise


@pytest.mark.parametrize("gap_px", [0, 8])
def test_a_chart_is_measured_though_its_colours_are_unrelated(gap_px):
    rng, labels, truth = np.random.default_rng(2), chart_labels(SIZE, 53, gap_px), Alignment((4.4, -11.7), 0.997)
    first, second = rng.uniform(0.03, 0.9, (2, labels.max() + 1))[:, labels]
    pair = noisy(photograph(first, SIZE), rng, 0.003), noisy(photograph(second, SIZE, truth), rng, 0.003)
    assert_close(measure_alignment(*pair), truth)


def unmeasurable(kind, rng):
    row, column = np.indices((160, 160))
    return {
        "flat": lambda: np.full(row.shape, 0.5),
        "ramp": lambda: 0.2 + row / 400 + column / 500,
        "upright edges": lambda: np.random.default_rng(0).random(20)[column // 9],
        "slanted edges": lambda: np.random.default_rng(0).random(40)[(row + 2 * column) // 23],
        "fine grid": lambda: 0.5 + 0.3 * np.sin(row * 0.7) * np.sin(column * 0.7),
        "hot pixels": lambda: 0.3 + (np.random.default_rng(0).random(row.shape) < 0.003),
        "unrelated": lambda: ndimage.gaussian_filter(rng.random(row.shape), 2),
        "nan": lambda: np.full(row.shape, np.nan),
    }[kind]().astype(np.float32)


@pytest.mark.parametrize(
    "kind", ["flat", "ramp", "upright edges", "slanted edges", "fine grid", "hot pixels", "unrelated", "nan"]
)
def test_a_scene_that_cannot_show_alignment_is_refused(kind):
    rng = np.random.default_rng(3)
    for std in [0, 0.001, 0.01, 0.05] * 2:
        assert measure_alignment(*(noisy(unmeasurable(kind, rng), rng, std) for _ in range(2))) is None


@pytest.mark.parametrize("shape", [(8, 8), (32, 32), (33, 400), (48, 64), (96, 96), (128, 128), (200, 256)])
def test_aligned_bands_raise_no_alarm(shape):
    scene, rng = chinaware(*shape), np.random.default_rng(4)
    stds = [0.002, 0.002, 0.02, 0.002, 0.002, 0.03]
    bands = [scene.weighted(1.0 * (scene.wavelength_nm == nm)) for nm in (460, 500, 540, 580, 630, 680)]
    bands = [noisy(band, rng, std) for band, std in zip(bands, stds, strict=True)]
    found = [each for each in map(measure_alignment, bands, bands[1:]) if each]
    assert len(found) == 5 or min(shape) < 96
    for measurement in found:
        assert measurement.least_displacement_px(shape) == measurement.least_blur_px == 0


@pytest.mark.parametrize("size", [64, 128, 300])
def test_a_measured_chart_raises_no_alarm_and_is_precise_only_when_right(size):
    shape, rng = (size, size), np.random.default_rng(size)
    with open_rig(
        load_rig("wideband", camera={"width": size, "height": size}, simulation={"scene": {"chart": "colorchecker"}})
    ) as rig:
        bands = rig.truth()
    for first, second in pairwise(bands):
        for std in (0, 0.01):
            still = measure_alignment(noisy(first, rng, std), noisy(second, rng, std))
            assert still is None or still.least_displacement_px(shape) == still.least_blur_px == 0
        moved = measure_alignment(noisy(first, rng, 0.002), noisy(displace(second, SLIGHT), rng, 0.002))
        assert moved is None or error_px(moved, SLIGHT, shape) < moved.uncertainty_px
        assert size < 300 or moved.edge_uncertainty_px < 0.15
        assert size > 64 or not (moved and moved.precise)


def test_images_of_different_sizes_are_refused():
    with pytest.raises(InputError, match="one size"):
        measure_alignment(np.ones((40, 40)), np.ones((40, 41)))


def cave_band(number):
    folder = shared("cubes/cave_chart_and_stuffed_toy")
    return np.asarray(Image.open(folder / f"chart_and_stuffed_toy_ms_{number:02}.png")) / 65535


def by_tiles(first, second):
    """Shift and scale from scikit-image's cross-correlation of the edges, tile by tile."""
    edges, window = [ndimage.gaussian_gradient_magnitude(each, 1) for each in (first, second)], np.hanning(96)
    design, shifts = [], []
    for row, column in product(range(0, 417, 52), repeat=2):
        tiles = [each[row : row + 96, column : column + 96] * np.outer(window, window) for each in edges]
        if tiles[0].std() > 1e-3 and np.corrcoef(tiles[0].ravel(), tiles[1].ravel())[0, 1] > 0.85:
            shifts += list(-phase_cross_correlation(*tiles, upsample_factor=100, normalization=None)[0])
            design += [[1, 0, row - 208], [0, 1, column - 208]]
    down, right, growth = np.linalg.lstsq(np.array(design), np.array(shifts))[0]
    return Alignment((down, right), 1 + growth)


@pytest.mark.parametrize(("number", "misaligned"), [(7, True), (11, False), (16, False), (29, True)])
def test_the_lateral_colour_of_a_real_lens_agrees_with_another_method(number, misaligned):
    first, second, shape = cave_band(15), cave_band(number), (512, 512)
    measurement = measure_alignment(first, second)
    assert error_px(measurement, by_tiles(first, second), shape) < measurement.uncertainty_px + 0.02
    assert (measurement.least_displacement_px(shape) > 0) == misaligned


@pytest.mark.parametrize("number", [7, 15, 23])
def test_a_displacement_planted_between_real_bands_is_found(number):
    first, second = cave_band(number), cave_band(number + 4)
    reference, truth = photograph(first, 224, fine=2), Alignment((5.3, -8.6), 1.005)
    # The real bands have a small offset of their own.
    own = measure_alignment(reference, photograph(second, 224, fine=2)).alignment
    measurement = measure_alignment(reference, photograph(second, 224, truth, fine=2))
    assert_close(measurement, own.then(truth), (224, 224), 0.25)
