"""Colour cameras, whose raw frames give a band for each site."""

from dataclasses import replace

import numpy as np
import pytest
from capture_support import captured, plain_scene, raised, stop_at
from PIL import Image
from reflectance_support import brief_designs, few_folds  # noqa: F401

import bandrig
from bandrig import Cancelled, DeviceError, InputError
from bandrig.acquire.designed_rig import save_designed_rig
from bandrig.analysis.frames.bayer import has_chequer, site_of
from bandrig.report.design_filters import filters_summary
from bandrig.simulation.camera import SimulatedCamera
from support import run, shared

PATTERNS = ["RGGB", "GRBG", "GBRG", "BGGR"]
NAMES = tuple(f"{glass} {site}" for glass in ("cool", "warm") for site in ("blue", "green", "red"))


def colour_rig(side_px=64, **changes):
    return bandrig.load_rig("colour", camera={"width": side_px, "height": side_px}, frames=4).changed(**changes)


def mosaic(pattern, rows=32, columns=48):
    return np.tile(
        np.reshape([{"R": 200, "G": 120, "B": 50}[each] for each in pattern], (2, 2)), (rows // 2, columns // 2)
    )


@pytest.mark.parametrize("pattern", PATTERNS)
def test_each_band_holds_its_own_sites_pixels_and_no_other(pattern):
    rig = colour_rig(camera={"bayer": pattern}, simulation={"noise": "none"})
    with bandrig.open_rig(rig) as opened:
        frames, sent = opened.camera.frames, []
        opened.camera.frames = lambda count: (sent.append(frame) or frame for frame in frames(count))
        cube = bandrig.capture(opened, references="none").cube
    assert cube.names == NAMES and cube.shape == (6, 32, 32)
    for band, letter in ((3, "B"), (5, "R")):
        row, column = divmod(pattern.index(letter), 2)
        np.testing.assert_array_equal(cube.data[band], sent[-1][row::2, column::2])
    assert [int(site_of(mosaic(pattern), pattern, site).mean()) for site in ("blue", "green", "red")] == [50, 120, 200]


def test_two_shots_give_six_true_and_aligned_bands():
    result, truth, _ = captured(colour_rig(256, frames=8))
    assert raised(result) == {}
    assert np.abs((result.cube.data - truth).mean(axis=(1, 2))).max() < 0.002
    assert [band.placement[:2] for band in result.bands[1:3]] == [
        pytest.approx(at, abs=0.1) for at in ((0.5, 0), (0.5, 0.5))
    ]
    # The first shot has two more frames for the last look.
    lit_ms = 10 * result.bands[0].exposure_ms + 8 * result.bands[3].exposure_ms
    assert result.lit_s == pytest.approx(lit_ms / 1000, rel=0.1)
    assert np.all(np.diff(result.cube.wavelength_nm[:3]) > 20)


def test_metering_goes_by_the_brightest_site(tmp_path):
    rig = colour_rig(simulation={"noise": "none", "scene": plain_scene(tmp_path, 1)})
    levels = bandrig.capture(rig, references="none").cube.data.mean(axis=(1, 2)).reshape(2, 3)
    assert levels.max(axis=1).tolist() == [3800, 3800] and levels.argmax(axis=1).tolist() == [0, 2]


def test_a_narrow_filter_gives_one_band_and_sites_can_be_chosen():
    bands = [
        {"name": "630", "slot": 1, "centre_nm": 630, "fwhm_nm": 10},
        {"name": "open", "slot": 2, "sites": ["Red", "blue"]},
    ]
    result, truth, _ = captured(colour_rig(bands=bands))
    assert result.cube.names == ("630", "open blue", "open red") and result.cube.wavelength_nm[0] == 630
    assert np.abs((result.cube.data - truth).mean(axis=(1, 2))).max() < 0.003


def test_a_retake_or_a_resume_takes_a_whole_shot(tmp_path):
    with pytest.raises(Cancelled):
        bandrig.capture(colour_rig(), tmp_path / "cube.h5", listener=stop_at("object", "warm green", 2, Cancelled()))
    result, truth, _ = captured(colour_rig(), tmp_path / "cube.h5", resume=True, retake="cool red")
    assert result.verdict != "fail" and np.abs((result.cube.data - truth).mean(axis=(1, 2))).max() < 0.003


def test_a_camera_that_states_its_pattern_needs_no_word_in_the_rig_file(monkeypatch):
    state = SimulatedCamera.state
    monkeypatch.setattr(SimulatedCamera, "state", lambda self: replace(state(self), bayer="GBRG"))
    assert bandrig.capture(colour_rig(camera={"bayer": None}), references="none").cube.names == NAMES
    with pytest.raises(DeviceError, match="is RGGB, but the camera says GBRG"):
        bandrig.capture(colour_rig())


def test_raw_frames_that_come_as_grey_are_noticed_and_the_remedy_works(monkeypatch):
    state = SimulatedCamera.state
    monkeypatch.setattr(SimulatedCamera, "state", lambda self: replace(state(self), bayer=None))
    with (
        bandrig.open_rig(colour_rig(camera={"bayer": None})) as rig,
        pytest.raises(DeviceError, match=r"Set `camera\.bayer`"),
    ):
        frames = rig.camera.frames
        rig.camera.frames = lambda count: (
            (frame * mosaic("RGGB", 64, 64) // 200).astype("u2") for frame in frames(count)
        )
        bandrig.capture(rig)
    assert bandrig.capture(colour_rig()).cube.names == NAMES


def test_no_grey_picture_is_taken_for_a_chequer():
    from skimage import data

    stripes = np.tile([40, 200], (64, 32))
    for picture in (data.camera(), data.brick(), data.text(), data.checkerboard(), stripes, stripes.T):
        assert not has_chequer(picture)
    assert [has_chequer(mosaic(pattern)) for pattern in PATTERNS] == [True] * 4


def test_measured_sensitivities_keep_their_ratios(tmp_path):
    (tmp_path / "qe.csv").write_text("nm,R,G,B\n380,2,4,20\n460,2,10,40\n540,4,60,8\n620,30,8,2\n800,10,4,2\n")
    curves = {site: f"{tmp_path}/qe.csv#{site[0].upper()}" for site in ("red", "green", "blue")}
    optics = colour_rig(camera={"sensitivities": curves}, bands=[{"name": "all", "slot": 1}]).optics
    at_540 = (optics.filters * optics.sensor)[:, optics.wavelength_nm == 540].ravel()
    np.testing.assert_allclose(at_540 / at_540[1], [8 / 60, 1, 4 / 60])
    with pytest.raises(InputError, match="red, green and blue"):
        colour_rig(camera={"sensitivities": {"red": curves["red"]}})


def test_characterise_measures_each_site_and_its_twin_has_their_throughput(tmp_path):
    rig = colour_rig(128, camera={"site_gains": {"red": 0.5}})
    with bandrig.open_rig(rig) as opened:
        opened.file = colour_rig(128)
        result = bandrig.characterise(opened, tmp_path / "twin.yaml")
    twin = bandrig.load_rig(tmp_path / "twin.yaml")
    assert result.electrons_per_count == pytest.approx(4, rel=0.03) and twin.optics.names == NAMES
    np.testing.assert_allclose(twin.optics.response.sum(axis=1), rig.optics.response.sum(axis=1), rtol=0.03)


@pytest.mark.usefixtures("few_folds", "brief_designs")
def test_two_designed_filters_are_captured_as_six_bands(tmp_path):
    design = bandrig.design_filters(None, colour_rig(), 2)
    assert len(design.parts) == 2 and len(design.optics.names) == 6 and design.proven
    assert filters_summary(design)[0].startswith(f"Buy 2 parts: {design.names[0]} (centred at")
    save_designed_rig(design, colour_rig(), tmp_path / "rig.yaml")
    designed = bandrig.load_rig(tmp_path / "rig.yaml")
    np.testing.assert_allclose(designed.optics.shape, design.optics.shape, atol=1e-6)
    result = bandrig.capture(designed)
    assert [band.exposure_ms for band in result.bands] == pytest.approx(design.rig.exposure_ms, rel=0.1)


def test_raw_pictures_open_by_site(tmp_path, caplog):
    Image.fromarray(mosaic("GRBG").astype(np.uint8)).save(tmp_path / "raw.png")
    with bandrig.open_cube(tmp_path / "raw.png"):
        assert "--bayer" in caplog.text
    said = run("info", tmp_path / "raw.png", "--bayer", "grbg", "--json").json
    assert (said["names"], said["mean"], said["shape"]) == (["blue", "green", "red"], [50, 120, 200], [3, 16, 24])
    assert "RGGB" in run("info", tmp_path / "raw.png", "--bayer", "RGB", status=2).err


def test_a_real_colour_cameras_brackets_open_as_bayer_data(caplog):
    folder = shared("brackets/llanos_disks")
    with bandrig.open_cube(folder, band_files="*nm_250ms.png"):
        assert "--bayer" in caplog.text
    with bandrig.open_cube(folder, band_files="*nm_250ms.png", bayer="GBRG") as cube:
        levels = np.asarray(cube.data).mean(axis=(1, 2)).reshape(7, 3)
        assert cube.shape == (21, 172, 204) and levels.argmax(axis=1)[[1, 3, 5]].tolist() == [0, 1, 2]
