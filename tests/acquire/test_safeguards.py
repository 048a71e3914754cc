"""Each of these fails if its one safeguard is switched off."""

from dataclasses import replace
from itertools import islice

import h5py
import numpy as np
import pytest
from capture_support import captured, check, small_rig, stop_at, stored

import bandrig
from bandrig import Cancelled, DeviceError, Flag, InputError
from bandrig.simulation.flaws import LampFlaws

PATCH = {"white_patch": {"x": 2, "y": 30, "width": 16, "height": 16}}


def tiny(flaws=None, **changes):
    return small_rig(flaws, side_px=48, **changes)


def in_the_object(band, act):
    """A listener that acts at a band's first frame of the object."""
    return lambda event: act() if (event.phase, event.band, event.done) == ("object", band, 1) else None


def test_a_count_above_full_scale_is_refused():
    with bandrig.open_rig(tiny()) as rig, pytest.raises(DeviceError, match="sent the count 4096"):
        frames = rig.camera.frames
        rig.camera.frames = lambda count: (np.where(np.eye(48), 4096, each).astype("u2") for each in frames(count))
        bandrig.capture(rig)


def test_too_few_frames_are_refused():
    with bandrig.open_rig(tiny()) as rig, pytest.raises(DeviceError, match=r"sent 7 frames of the \d+"):
        frames = rig.camera.frames
        rig.camera.frames = lambda count: (each for each in islice(frames(count), 7))
        bandrig.capture(rig, references="none")


def test_an_exposure_unlike_the_references_is_refused_in_a_capture(tmp_path):
    path = bandrig.capture_references(tiny(), tmp_path / "refs.h5").path
    with bandrig.open_rig(tiny(camera={"min_exposure_ms": 30})) as rig:
        with pytest.raises(InputError, match="camera now gives 30"):
            bandrig.capture(rig, references=path)
        assert rig.object_lit_s == 0


def test_an_exposure_unlike_the_references_is_refused_in_a_correction(tmp_path):
    counts = bandrig.capture(tiny(metering={"highlight": 2}), tmp_path / "counts.h5", references="none").path
    path = bandrig.capture_references(tiny(), tmp_path / "refs.h5").path
    with pytest.raises(InputError, match="ms there and"):
        bandrig.correct(counts, tmp_path / "out.h5", references=path)


def test_a_wheel_that_leaves_its_slot_is_noticed():
    with bandrig.open_rig(tiny()) as rig, pytest.raises(DeviceError, match="left slot 2 for 3 in band green"):
        bandrig.capture(rig, listener=in_the_object("green", lambda: rig.bench.set_wheel(3)))


@pytest.mark.parametrize("key", ["exposure_ms", "gain_db"])
def test_a_camera_setting_that_changes_during_a_shot_is_noticed(key):
    with bandrig.open_rig(tiny()) as rig, pytest.raises(DeviceError, match=f"camera's {key[:4]}.* during a shot"):
        state = rig.camera.state
        changed = lambda: setattr(rig.camera, "state", lambda: replace(state(), **{key: 3.0}))  # noqa: E731
        bandrig.capture(rig, listener=in_the_object("green", changed))


@pytest.mark.parametrize("dataset", ["raw/mean", "shots/taken/{white}/mean"])
def test_damaged_measurements_are_not_developed(tmp_path, dataset):
    path = bandrig.capture(tiny(), tmp_path / "cube.h5").path
    with h5py.File(path, "r+") as file:
        white = next(name for name, shot in file["shots/taken"].items() if "mean" in shot)
        file[dataset.format(white=white)][1, 5] += 1
    with pytest.raises(InputError, match="fails its checksum"):
        bandrig.correct(path, tmp_path / "out.h5")


def test_a_white_patch_that_changed_by_over_a_fifth_fails_and_corrects_nothing(tmp_path):
    path = bandrig.capture_references(tiny(drift=PATCH), tmp_path / "refs.h5").path
    result, *_ = captured(tiny({"lamps": {"light": {"level": 0.7}}}, drift=PATCH), references=path)
    assert check(result, "red", "drift").result == "fail" and result.bands[2].lamp_level == 1


def test_a_white_patch_unlike_the_other_bands_fails():
    with bandrig.open_rig(tiny(drift=PATCH)) as rig:

        def dim_in_red():
            if (rig.bench.position, rig.shown) == (3, "object"):
                rig.bench.flaws = rig.bench.flaws.model_copy(update={"lamps": {"light": LampFlaws(level=0.9)}})

        rig.watch = dim_in_red
        result = bandrig.capture(rig)
    assert "unlike in the others" in check(result, "red", "slot").detail and result.verdict == "fail"


def test_an_unsteady_white_fails():
    with bandrig.open_rig(tiny()) as rig:

        def shadow(event):
            if (event.phase, event.band, event.done) == ("white", "green", 4):
                event.frame[10:20, 10:20] //= 2

        with pytest.raises(bandrig.InputError, match="FAIL, white, band green: The frames"):
            bandrig.capture(rig, listener=shadow)


def test_flags_and_noise_move_with_an_aligned_band():
    result, *_ = captured(small_rig({"shift_px": {"red": [0, 4]}, "glare": 0.005}, setup={"registration": "target"}))
    cube, inner = result.cube, np.s_[8:-8, 8:-8]
    assert result.bands[2].placement[1] == pytest.approx(4, abs=0.1)
    blue, red = ((cube.flags[band][inner] & (Flag.CLIPPED | Flag.GLARE)) > 0 for band in (0, 2))
    assert blue.any() and (red & blue).sum() > 0.6 * min(blue.sum(), red.sum())
    # Shot noise follows the signal, so it matches its band's picture only where both have moved.
    clear = ~(blue | red)
    fits = [
        np.corrcoef(cube.data[2][inner][clear], np.roll(cube.noise[2], by, 1)[inner][clear])[0, 1] for by in (0, 4, -4)
    ]
    assert fits[0] > max(fits[1:]) + 0.05


def test_a_band_reaches_the_system_before_it_is_marked_as_done(monkeypatch, tmp_path):
    flushed, flush = set(), h5py.File.flush

    def watched(file):
        if "done" in file:
            marked = set(np.flatnonzero(file["done"][()]))
            early.extend(marked - flushed)
            flushed.update(np.flatnonzero(np.isfinite(file["cube"][:, 0, 0])))
        flush(file)

    early = []
    monkeypatch.setattr(h5py.File, "flush", watched)
    bandrig.capture(tiny(), tmp_path / "cube.h5")
    assert flushed == {0, 1, 2} and early == []


def test_a_log_that_a_kill_may_have_torn_is_copied_before_it_grows(tmp_path):
    path = tmp_path / "cube.h5"
    rig = tiny().changed(setup={"registration": "target"})  # So that the log holds only the whites.
    with pytest.raises(Cancelled):
        bandrig.capture(rig, path, listener=stop_at("closing white", "green", 2, Cancelled()))
    with h5py.File(path, "r+") as file:
        first = file["shots/taken/1/mean"][()]
        file["shots/begun"][()] = 2
        file.create_group("shots/taken/2")
    assert bandrig.capture(rig, path, resume=True).verdict == "pass"
    assert np.array_equal(stored(path, "shots/taken/1/mean"), first) and stored(path, "shots/begun") == 3
