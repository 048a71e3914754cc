from dataclasses import replace

import numpy as np
import pytest
import spectral
from hypothesis import given
from hypothesis import strategies as st
from materials_support import ENAMELS, china, samson
from multivariate_support import WAVELENGTH_NM, patch_cube
from scipy.io import loadmat
from scipy.optimize import nnls

from bandrig import Cube, InputError, Spectra, match, measure_spots, unmix
from bandrig.analysis.materials import Spot, Spots, load_spots
from bandrig.analysis.materials.abundances import Simplex
from bandrig.analysis.spectral.colorimetry import Colorimeter
from bandrig.analysis.spectral.spectra import gaussian
from support import shared

GRID = np.arange(400.0, 1001, 5)
WHOLE = Spots((Spot(name="paint", region=":,:"),))


def painted(values, noise=0.001, side=6, **about):
    data = np.asarray(values)[:, None, None] + np.random.default_rng(0).normal(0, noise, (len(values), side, side))
    return Cube(data, **{"wavelength_nm": WAVELENGTH_NM, "quantity": "reflectance"} | about)


def test_every_enamel_is_named_as_a_class_and_pixel_by_pixel():
    cube, truth, pure = china()
    found = match(cube, ENAMELS, truth * pure)
    assert [each.best for each in found.rankings.values()] == list(ENAMELS.names)
    assert np.mean((match(cube, ENAMELS).labels == truth)[pure]) > 0.98
    without_gold = match(cube, ENAMELS.take([0, 1, 2, 8, 9]), truth * pure)
    assert without_gold.rankings["class 7"].best is None and "like none" in without_gold.rankings["class 7"].advice


def test_the_rigs_own_responses_decide_where_a_filter_leaks():
    optics = china()[0].optics
    leaky = replace(optics, filters=optics.filters + 0.2 * gaussian(optics.wavelength_nm, 760, 20))
    bright_in_infrared = np.where(GRID > 720, 0.9, 0.1)
    seen = leaky.weights(GRID) @ bright_in_infrared
    library = Spectra(
        GRID, [np.interp(GRID, WAVELENGTH_NM, seen) * (GRID < 720), bright_in_infrared], ("decoy", "true")
    )
    assert match(painted(seen, optics=leaky), library, WHOLE).rankings["paint"].best == "true"
    assert match(painted(seen), library, WHOLE).rankings["paint"].best == "decoy"


def test_candidates_that_the_bands_cannot_part_are_named_with_the_band_that_would():
    blue = 0.1 + 0.4 * gaussian(GRID, 470, 90)
    library = Spectra(GRID, [blue, blue + 0.4 * gaussian(GRID, 880, 80), blue[::-1]], ("azurite", "ultramarine", "red"))
    ranking = match(painted(np.interp(WAVELENGTH_NM, GRID, blue)), library, WHOLE).rankings["paint"]
    assert {ranking.best, *ranking.rivals} == {"azurite", "ultramarine"} and ranking.further_nm == 880
    assert "A band at 880 nm would" in ranking.advice
    more_nm = np.append(WAVELENGTH_NM, ranking.further_nm)
    again = match(painted(np.interp(more_nm, GRID, blue), wavelength_nm=more_nm), library, WHOLE).rankings["paint"]
    assert (again.best, again.rivals) == ("azurite", ())


def test_noise_decides_what_can_be_told_apart():
    library = Spectra(GRID, [np.full(len(GRID), 0.4), 0.4 + 0.05 * gaussian(GRID, 540, 40)], ("grey", "greenish"))
    cube = painted([0.4] * 6, 0.04, 40)
    assert match(cube, library, WHOLE).rankings["paint"].rivals == ()
    assert match(cube, library).doubts["grey"].rivals == ("greenish",)


def test_angles_are_spectral_pythons_for_more_spectra_than_a_byte_numbers():
    rng = np.random.default_rng(0)
    library, data = rng.random((300, 8)), rng.random((8, 20, 30))
    angles = spectral.spectral_angles(np.moveaxis(data, 0, -1), library)
    found = match(data, library, metric="angle", limit=2).each_pixel
    assert np.array_equal(found.labels, angles.argmin(axis=2) + 1)
    assert found.misfit == pytest.approx(angles.min(axis=2), abs=1e-6)


def test_bands_that_a_library_says_nothing_of_are_left_out_aloud(caplog):
    short = Spectra(GRID[:50], np.full(50, 0.4))
    cube = painted([0.4, 0.9, 0.4, 0.4, 0.4, 0.9], kinds=("reflectance", "luminescence", *["reflectance"] * 4))
    assert match(cube, short).labels.all() and "500 nm, 680 nm" in caplog.text
    with pytest.raises(InputError, match="says nothing of 680 nm"):
        match(cube, short, bands="460,540,680")
    with pytest.raises(InputError, match="holds counts"):
        match(replace(cube, quantity="counts"), short)


@given(seed=st.integers(0, 999), count=st.integers(2, 14), closed=st.booleans())
def test_amounts_are_scipys_for_any_number_of_endmembers(seed, count, closed):
    rng = np.random.default_rng(seed)
    spectra = rng.random((count, 16)).cumsum(axis=1) * 10.0 ** rng.integers(-3, 4)
    values = spectra.T @ (rng.normal(1 / count, 0.3, (count, 40)) * (rng.random((count, 40)) < 0.6))
    found, heavy = Simplex(spectra, closed).amounts(values), 1e5 * spectra.max() * closed
    matrix = np.vstack([spectra.T, np.full(count, heavy)])
    assert pytest.approx(np.array([nnls(matrix, np.append(x, heavy))[0] for x in values.T]), abs=1e-6) == found.T
    assert found.min() >= 0 and (not closed or found.sum(axis=0) == pytest.approx(1))


def mixtures(seed=0):
    return np.random.default_rng(seed).dirichlet([0.25] * 4, (60, 80)).transpose(2, 0, 1)


def test_endmembers_are_found_despite_noise_and_a_hot_pixel():
    spectra, amounts = patch_cube()[2], mixtures()
    data = np.tensordot(spectra.T, amounts, 1) + np.random.default_rng(1).normal(0, 0.004, (6, 60, 80))
    data[2, 7, 7] = 3
    found = unmix(data, count=4)
    order = np.abs(found.model.spectra - spectra[:, None]).sum(axis=2).argmin(axis=1)
    assert found.model.spectra[order] == pytest.approx(spectra, abs=0.012)
    assert np.abs(found.abundance[order] - amounts).mean() < 0.01 and np.argwhere(found.outside).tolist() == [[7, 7]]


def test_paint_unmixes_in_kubelka_munk_space_and_not_linearly(caplog):
    spectra, amounts = patch_cube()[2], mixtures()
    ratio = np.tensordot(((1 - spectra) ** 2 / (2 * spectra)).T, amounts, 1)
    paint = 1 + ratio - np.sqrt(ratio**2 + 2 * ratio)
    found = unmix(paint, spectra, mixing="kubelka-munk")
    assert found.abundance == pytest.approx(amounts, abs=1e-5) and found.residual.max() < 1e-6
    assert np.abs(unmix(paint, spectra).abundance - amounts).mean() > 0.05


def test_a_missing_endmember_shows_in_the_residual_and_flagged_pixels_stay_out_of_the_amounts(caplog):
    data, stripes, spectra = patch_cube(noise=0.003)
    flags = np.broadcast_to(stripes == 0, data.shape).astype(np.uint8)
    found = unmix(Cube(data, flags=flags, pixel_size_um=1000), spectra[:3])
    assert np.array_equal(found.outside, stripes == 3) and "33% of the cube is no mixture" in caplog.text
    assert (found.amounts.pixels, found.amounts.flagged) == (3600, 1200)
    assert found.amounts.area_mm2.sum() == pytest.approx(3600)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "Give either"),
        ({"count": 8}, "2 to 7 endmembers"),
        ({"endmembers": np.array([[0.1] * 6, [0.5] * 6, [0.9] * 6])}, "mixture of the others"),
        ({"count": 3, "mixing": "kubelka"}, "Did you mean"),
    ],
)
def test_amounts_that_cannot_be_known_are_refused(options, message):
    with pytest.raises(InputError, match=message):
        unmix(patch_cube()[0], **options)


def test_samsons_published_endmembers_are_found():
    found = unmix(samson(shared("cubes"))[0], count=3).model.spectra
    published = loadmat(shared("cubes/unmixing/Samson.mat"))["GT"]
    assert spectral.spectral_angles(found[None], published)[0].min(axis=0).mean() < 0.08


def test_a_spots_mean_ignores_dust_and_flags_and_its_file_gives_it_again(tmp_path):
    data, _, spectra = patch_cube(noise=0.002)
    flags = np.zeros(data.shape, np.uint8)
    data[:, 30, 29:32], data[:, 28:30, 30], flags[0, 28:30, 30] = 0.02, 1.0, 1
    hole = {"operation": "difference", "polygon": [(42, 2), (44, 2), (44, 4), (42, 4)]}
    spots = (Spot(name="red", at=(30, 30)), Spot(name="green", region=":10,40:50", then=[hole]))
    Spots((*spots, Spot(name="green", at=(55, 50), radius_px=0)), (80, 60)).save(tmp_path / "spots.yaml")
    found = measure_spots(Cube(data, WAVELENGTH_NM, quantity="reflectance", flags=flags), tmp_path / "spots.yaml").spots
    red = found["red"]
    assert (red.pixels, red.flagged, red.outlying, found["green"].pixels) == (29, 2, 3, 97)
    assert red.mean == pytest.approx(spectra[1], abs=0.002)
    assert red.lab == pytest.approx(Colorimeter(WAVELENGTH_NM * 1.0).lab(spectra[1]), abs=0.5)
    with pytest.raises(InputError, match="drawn on an image of 80 × 60"):
        measure_spots(data[:, :50], load_spots(tmp_path / "spots.yaml"))
    with pytest.raises(InputError, match="holds no pixel"):
        measure_spots(data, Spots((Spot(name="far", at=(500, 3)),)))
