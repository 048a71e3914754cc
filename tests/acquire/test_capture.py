"""A clean capture, against the truth and the noise model."""

import tracemalloc

import numpy as np
import pytest
from capture_support import captured, check, plain_scene, raised, rms, small_rig, stored
from PIL import Image

import bandrig
from bandrig import Flag, InputError
from support import shared


@pytest.mark.parametrize("name", ["stereoscope", "wideband", "led"])
def test_every_shipped_rig_passes_and_matches_the_truth(name, caplog):
    result, truth, bench = captured(bandrig.load_rig(name, camera={"width": 160, "height": 128}))
    assert result.verdict == "pass" and not caplog.records and not bench.lit
    assert rms(result, truth) < (0.008 if name == "wideband" else 0.003)


def independent_sum(optics, grid_nm, spectra):
    """Σ reflectance × lamp × filter × sensitivity over that of a white, a band at a time."""
    bands = []
    for lamp, glass in zip(optics.lamp, optics.filters, strict=True):
        weight = lamp * glass * optics.common * optics.sensor * optics.wavelength_nm
        fine = np.apply_along_axis(lambda spectrum: np.interp(optics.wavelength_nm, grid_nm, spectrum), 0, spectra)
        bands.append(np.tensordot(weight / weight.sum(), fine, 1))
    return np.array(bands)


def test_without_noise_the_cube_is_the_sum_over_wavelengths():
    result, _, bench = captured(small_rig(noise="none", side_px=48))
    scene = bench.stage.scene
    expected = independent_sum(result.cube.optics, scene.wavelength_nm, scene.reflectance())
    assert np.abs(result.cube.data - expected).max() < 1 / 3800


def test_without_noise_a_real_scene_gives_the_sum_over_wavelengths():
    folder = shared("cubes/cave_chart_and_stuffed_toy")
    spectra = np.array([Image.open(path) for path in sorted(folder.glob("*_[0-9][0-9].png"))]) / 65535
    scene = {"cube": folder, "wavelength_nm": "400-700:10", "scale": 65535}
    # Aligning on the scene would take out the lateral colour of the lens that took it.
    result, *_ = captured(small_rig(noise="none", side_px=512, scene=scene, frames=1, setup={"registration": "target"}))
    expected = independent_sum(result.cube.optics, np.arange(400, 701, 10), spectra[:, ::9, ::9])
    assert np.abs(result.cube.data[:, ::9, ::9] - expected).max() < 1 / 3800


def test_a_perfect_white_reads_3800(tmp_path):
    result, *_ = captured(small_rig(noise="none", scene=plain_scene(tmp_path, 1)), references="none")
    assert result.cube.quantity == "counts" and (result.cube.data == 3800).all()


def test_the_white_is_held_lower_where_noise_would_clip_or_highlights_need_room(tmp_path):
    white = plain_scene(tmp_path, 1)
    noisy, *_ = captured(small_rig(noise="paper", scene=white), references="none")
    assert 3400 < noisy.cube.data.mean() < 3650 and not noisy.cube.flags.any()
    roomy, *_ = captured(small_rig(noise="none", scene=white, metering={"highlight": 2}), references="none")
    assert (roomy.cube.data == 1900).all()


@pytest.mark.parametrize("noise", ["sensor", "paper"])
def test_noise_matches_the_model_and_16_frames_cut_it_fourfold(tmp_path, noise):
    rig = small_rig(noise=noise, scene=plain_scene(tmp_path, 0.5))
    one, many = (captured(rig.changed(frames=frames), references="none")[0].cube for frames in (1, 16))
    signal = one.data[0].mean() - (64 if noise == "sensor" else 0)
    modelled = np.sqrt(signal / 4 + (8 / 4) ** 2) if noise == "sensor" else 0.025 * signal
    assert one.data[0].std() == pytest.approx(modelled, rel=0.03)
    assert many.data[0].std() == pytest.approx(modelled / 4, rel=0.03)
    assert np.sqrt(np.mean(many.noise[0] ** 2)) == pytest.approx(modelled / 4, rel=0.03)


def test_the_stated_noise_of_reflectance_is_its_real_error():
    result, truth, _ = captured(small_rig())
    assert rms(result, truth, 1) / np.sqrt(np.mean(result.cube.noise**2, axis=(1, 2))).max() == pytest.approx(
        1, abs=0.05
    )


def test_overexposure_clips_and_is_flagged():
    rig = small_rig()
    bands = [band | {"exposure_ms": 400 if band["name"] == "green" else 4} for band in rig.settings["bands"]]
    result, *_ = captured(rig.changed(bands=bands), references="none")
    assert result.cube.data.max() == 4095
    assert (result.cube.flags[result.cube.data == 4095] == Flag.CLIPPED).all()
    assert raised(result) == {("green", "overexposure"): "fail"}


def test_an_exposure_that_the_camera_cannot_give_is_recorded_as_read_back():
    rig = small_rig(camera={"min_exposure_ms": 3.053})
    result, truth, _ = captured(rig.changed(bands=[band | {"exposure_ms": 1} for band in rig.settings["bands"]]))
    assert list(result.cube.exposure_ms) == [3.053] * 3 and rms(result, truth) < 0.01


@pytest.mark.parametrize("bits", [8, 16])
def test_other_depths(bits):
    result, truth, _ = captured(small_rig(camera={"bit_depth": bits}))
    assert result.verdict == "pass" and result.cube.full_scale == 2**bits - 1 and rms(result, truth) < 0.006


@pytest.mark.parametrize("shape", [(1, 64), (3, 200), (33, 17)])
def test_tiny_and_odd_frames(tmp_path, shape):
    rig = small_rig(scene=plain_scene(tmp_path, 0.4), camera={"height": shape[0], "width": shape[1]})
    result, truth, _ = captured(rig)
    assert result.verdict == "pass" and np.abs(result.cube.data - truth).max() < 0.02


def test_a_seed_repeats_and_another_differs():
    first, again, other = (
        captured(small_rig(side_px=48, simulation={"seed": seed}))[0].cube.data for seed in (3, 3, 4)
    )
    assert np.array_equal(first, again) and not np.array_equal(first, other)


def test_memory_does_not_grow_with_the_frames(tmp_path):
    rig, peaks = small_rig(side_px=128), []
    rig = rig.changed(bands=rig.settings["bands"][:1])
    captured(rig, tmp_path / "cube.h5", references="none")  # what it imports is not to count
    for frames in (20, 200):
        tracemalloc.start()
        captured(rig.changed(frames=frames), tmp_path / "cube.h5", references="none", force=True)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] < 1.3 * peaks[0]


def test_frames_are_chosen_for_a_signal_to_noise_ratio(tmp_path):
    rig = small_rig(scene=plain_scene(tmp_path, 0.94), side_px=64, metering={"target_snr": 400})
    result, *_ = captured(rig)
    assert result.verdict == "pass" and 400 < 1 / result.cube.data[0].std() < 480
    result, *_ = captured(rig.changed(metering={"max_frames": 8}))
    assert "400 cannot be reached: 8 frames give" in check(result, "blue", "noise").detail
    assert result.verdict == "warn"


def test_lit_time_is_the_objects_alone(tmp_path):
    result, *_ = captured(small_rig(), tmp_path / "cube.h5")
    exposed_s = sum(band.frames * band.exposure_ms for band in result.bands) / 1000
    assert result.lit_s == pytest.approx(exposed_s, rel=0.05) and stored(result.path, "lit_s") == result.lit_s


def test_a_plan_over_the_light_budget_is_refused_before_the_object_is_lit():
    with bandrig.open_rig(small_rig(light_budget_s=0.01)) as rig:
        with pytest.raises(InputError, match="light_budget_s"):
            bandrig.capture(rig)
        assert rig.object_lit_s == 0


def test_the_light_budget_stops_a_capture_that_overruns_it(tmp_path):
    with bandrig.open_rig(small_rig(light_budget_s=5)) as rig:
        with pytest.raises(bandrig.DeviceError, match="has had its 5 s"):
            slow = lambda event: rig.clock.sleep(0.5 * (event.phase == "object"))  # noqa: E731
            bandrig.capture(rig, tmp_path / "cube.h5", listener=slow)
        assert not rig.bench.lit and rig.object_lit_s < 5.6
