"""Where a capture puts its bands: by the scene, by a target, and by what the rig has kept."""

import numpy as np
import pytest
import yaml
from capture_support import captured, check, rms, small_rig, written
from scipy import ndimage

import bandrig
from bandrig.acquire.capture.conditions import present_conditions
from bandrig.acquire.capture.target import kept_places
from bandrig.analysis.registration import Alignment

SIDE = 128
WEDGES = {"shift_px": {"green": [0.6, 0.0], "red": [-1.4, 0.8]}}
SCENE_ONLY = {"registration": "scene"}


def blobs(seed):
    return 0.2 + 0.6 * ndimage.gaussian_filter(1.0 * (ndimage.gaussian_filter(rng(seed), 3) > 0.5), 1)


def rng(seed):
    return np.random.default_rng(seed).random((SIDE, SIDE))


def rig_with(folder, last_seed=1, flaws=WEDGES, last_nm=900, **changes):
    """With a `last_seed` other than 1, the last band shows another picture, as an underdrawing does."""
    path = folder / f"scene-{last_seed}.npy"
    np.save(path, np.array([blobs(seed) for seed in (1, 1, last_seed, last_seed)], np.float32))
    scene = {"cube": path, "wavelength_nm": [300, 580, 590, 1200], "band_axis": "first", "scale": 1}
    rig = small_rig(flaws, side_px=SIDE, scene=scene, frames=4, **changes)
    *visible, last = rig.settings["bands"]
    return rig.changed(bands=[*visible, last | {"centre_nm": last_nm}])


def asked(rig, output=None, **options):
    with bandrig.open_rig(rig) as opened:
        return bandrig.capture(opened, output, **options), [step.action for step in opened.operator.steps]


def assert_placed(band, shift_px):
    error_px = Alignment(shift_px).inverse().then(band.alignment).worst_px((SIDE, SIDE))
    assert error_px <= band.alignment_error_px < 0.3


def test_simulated_and_real_rigs_have_the_same_default_but_only_a_real_one_keeps(tmp_path):
    simulated = bandrig.load_rig(written(small_rig(), tmp_path))
    real = simulated.changed(camera={"driver": "genicam"}, wheel={"driver": "manual"}, light=None, simulation=None)
    assert simulated.spec.setup.registration == real.spec.setup.registration == "auto"
    assert (simulated.kept_path, real.kept_path) == (None, tmp_path / "rig.kept.yaml")
    assert real.changed(setup={"kept": "none"}).kept_path is None


def test_a_scene_that_shows_the_places_needs_no_target(tmp_path):
    result, steps = asked(rig_with(tmp_path))
    assert result.verdict == "pass" and "target" not in steps
    assert_placed(result.bands[2], (-1.4, 0.8))


def test_the_target_is_asked_for_when_the_infrared_shows_another_picture(tmp_path):
    result, steps = asked(rig_with(tmp_path, 2), tmp_path / "cube.h5")
    assert result.verdict == "pass" and steps[-1] == "target"
    assert_placed(result.bands[2], (-1.4, 0.8))
    again = bandrig.correct(result.path, tmp_path / "again.h5")
    np.testing.assert_array_equal(again.cube.data, result.cube.data)
    unaided = bandrig.correct(result.path, tmp_path / "unaided.h5", registration="scene")
    assert unaided.verdict == "warn" and "another picture" in check(unaided, "red", "alignment").detail


def test_an_operator_without_a_target_gets_a_warning(tmp_path):
    with bandrig.open_rig(rig_with(tmp_path, 2)) as rig:
        request, ignored = rig.operator.request, []
        rig.operator.request = lambda step: ignored.append(step) if step.action == "target" else request(step)
        result = bandrig.capture(rig)
    assert ignored and check(result, "red", "alignment").result == "warn"


def test_another_picture_in_a_neighbouring_visible_band_fails(tmp_path):
    result, steps = asked(rig_with(tmp_path, 2, last_nm=630))
    assert check(result, "red", "alignment").result == "fail" and "target" not in steps


@pytest.mark.parametrize("teacher", ["capture", "references"])
def test_a_kept_place_serves_where_the_scene_is_silent(tmp_path, teacher):
    kept = {"kept": str(tmp_path / "rig.kept.yaml")}
    if teacher == "capture":
        bandrig.capture(rig_with(tmp_path, setup=kept))
    else:
        bandrig.capture_references(rig_with(tmp_path, setup=kept | {"registration": "target"}), tmp_path / "refs.h5")
    (setup,) = yaml.safe_load((tmp_path / "rig.kept.yaml").read_text())["setups"]
    assert setup["bands"]["red"]["place"]["alignment"]["shift_px"] == pytest.approx([-1.4, 0.8], abs=0.03)
    result, steps = asked(rig_with(tmp_path, 2, setup=kept), tmp_path / "cube.h5")
    assert result.verdict == "pass" and "target" not in steps
    assert_placed(result.bands[2], (-1.4, 0.8))
    # The cube holds what it used.
    (tmp_path / "rig.kept.yaml").unlink()
    assert bandrig.correct(result.path, tmp_path / "again.h5").bands[2].alignment == result.bands[2].alignment


@pytest.mark.parametrize("change", [{"setup": {"name": "other zoom"}}, {"last_nm": 850}], ids=str)
def test_a_place_is_not_kept_for_other_optics(tmp_path, change):
    kept = {"kept": str(tmp_path / "rig.kept.yaml")} | SCENE_ONLY
    bandrig.capture(rig_with(tmp_path, setup=kept))
    result = bandrig.capture(rig_with(tmp_path, 2, **change | {"setup": kept | change.get("setup", {})}))
    assert check(result, "red", "alignment").result == "warn"


KEPT_VERSION_1 = """
format_version: 1
setups:
- {camera: CAMERA, setup: SETUP, size_px: [128, 128], origin_px: [0, 0], binning: 1, bands: {red: {
    path: "light, wheel 3, 900 nm", against: "light, wheel 1, 460 nm",
    place: {alignment: {shift_px: [-1.4, 0.8]}, uncertainty_px: 0.05, source: captures}}}}
"""


def test_a_kept_file_of_version_1_is_read_and_a_slip_in_it_is_named(tmp_path):
    path = tmp_path / "kept.yaml"
    with bandrig.open_rig(rig_with(tmp_path, setup={"kept": str(path)})) as rig:
        now = present_conditions(rig)
        text = KEPT_VERSION_1.replace("CAMERA", repr(now.camera)).replace("SETUP", repr(now.setup))
        path.write_text(text)
        assert kept_places(rig, now)[2].alignment == Alignment((-1.4, 0.8))
        for right, wrong in [("shift_px", "shift"), ("0.05", "-1")]:
            path.write_text(text.replace(right, wrong))
            with pytest.raises(bandrig.InputError, match=r"bands\.red\.place"):
                kept_places(rig, now)


def test_a_kept_file_that_is_damaged_is_named_and_one_that_cannot_be_written_costs_nothing(tmp_path, caplog):
    (tmp_path / "kept.yaml").write_text("setups: [{camera: 3}]")
    with pytest.raises(bandrig.InputError, match=r"(?s)kept\.yaml.*delete it"):
        bandrig.capture(rig_with(tmp_path, setup={"kept": str(tmp_path / "kept.yaml")}))
    result = bandrig.capture(rig_with(tmp_path, setup={"kept": str(tmp_path / "kept.yaml" / "below.yaml")}))
    assert result.verdict == "pass" and "could not be kept" in caplog.text


def test_a_wedge_of_30_px_passes():
    result, truth, _ = captured(small_rig({"shift_px": {"red": [18, -24]}}, side_px=256, frames=4, setup=SCENE_ONLY))
    assert check(result, "red", "alignment").result == "pass" and rms(result, truth, 30) < 0.01


@pytest.mark.parametrize("band", ["blue", "red"])
def test_a_retake_is_aligned_after_refocusing_has_slid_the_picture(tmp_path, band):
    path, on_target = tmp_path / "cube.h5", {"registration": "target"}
    bandrig.capture(rig_with(tmp_path, 2, setup=on_target), path)
    slid = {
        "shift_px": {name: [down, right + 1] for name, (down, right) in ({"blue": (0, 0)} | WEDGES["shift_px"]).items()}
    }
    result = bandrig.capture(rig_with(tmp_path, 2, slid, setup=on_target), path, retake=band)
    assert result.verdict == "pass"
    assert_placed(result.bands[2], (-1.4, 1.8 if band == "red" else -0.2))
