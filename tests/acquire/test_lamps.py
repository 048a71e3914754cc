"""Lamps that warm up, drift and change colour, each by its own channel."""

import h5py
import numpy as np
import pytest
from capture_support import NAMES, captured, check, plain_scene, raised, small_rig, stop_at

import bandrig
from bandrig import Cancelled, InputError
from bandrig.acquire.develop.lamp import _level_at, _Reading
from bandrig.acquire.store.records import Take
from bandrig.drivers.clock import Clock
from bandrig.drivers.operator import Operator
from bandrig.simulation.devices import SimulatedLight, SimulatedWheel

HALOGEN_10_K_COOLER = {"light": {"level": 0.975, "thermal": True}}
UNALIGNED = {"setup": {"registration": "none"}}


def leds(**lamps):
    """Three LEDs and no wheel. E is amber."""
    rig = bandrig.load_rig("led", camera={"width": 48, "height": 48}, frames=8, simulation={"flaws": {"lamps": lamps}})
    return rig.changed(bands=[rig.settings["bands"][index] for index in (1, 4, 6)], **UNALIGNED)


def wheel(flaws=None, scene="chinaware", **changes):
    return small_rig(flaws, side_px=48, scene=scene, **UNALIGNED).changed(**changes)


def bias(result, truth):
    """Each band's error in level, as a share."""
    return result.cube.data.mean(axis=(1, 2)) / truth.mean(axis=(1, 2)) - 1


@pytest.fixture(scope="module")
def references(tmp_path_factory):
    return bandrig.capture_references(wheel(), tmp_path_factory.mktemp("references") / "refs.h5").path


def test_a_simulated_filament_changes_more_in_the_blue(references):
    rig = wheel({"lamps": HALOGEN_10_K_COOLER}, drift={"white_after": False})
    result, truth, _ = captured(rig, references=references)
    planck = [np.exp(-1.4388e7 / nm * (1 / 3190 - 1 / 3200)) - 1 for nm in (460, 540, 630)]
    np.testing.assert_allclose(bias(result, truth), planck, atol=1e-3)


def test_a_retaken_band_is_corrected_by_its_own_led(tmp_path):
    captured(leds(), tmp_path / "cube.h5")
    result, truth, _ = captured(leds(E={"level": 0.92}), tmp_path / "cube.h5", retake="amber")
    assert [band.lamp_level for band in result.bands] == pytest.approx([1, 0.92, 1], abs=0.002)
    assert np.abs(bias(result, truth)).max() < 0.002 and raised(result) == {("amber", "drift"): "warn"}


def test_a_retake_rewrites_no_measurement(tmp_path):
    path, scene = tmp_path / "cube.h5", plain_scene(tmp_path, 0.5)

    def logged():
        with h5py.File(path) as file:
            return {
                name: (shot["record"][()], shot["mean"][()].tobytes())
                for name, shot in file["shots/taken"].items()
                if "mean" in shot
            }

    first, truth, _ = captured(wheel({"drift": -0.04}, scene=scene), path)
    before = logged()
    result, *_ = captured(wheel({"lamps": {"light": {"level": 0.9}}}, scene=scene), path, retake="green")
    assert len(before) == 6 and before.items() < logged().items()
    assert result.bands[0].lamp_level == first.bands[0].lamp_level < 0.97
    assert np.abs(bias(result, truth)).max() < 0.003


def test_each_led_settles_before_its_white(tmp_path):
    with bandrig.open_rig(leds(E={"warm_up": 0.15})) as rig:
        taken = bandrig.capture_references(rig, tmp_path / "refs.h5")
        result = bandrig.capture(rig, references=taken.path)
        assert np.abs(bias(result, rig.truth())).max() < 0.003 and result.verdict == "pass"
    blue, amber, red = (band.settling.waited_s for band in taken.record.bands)
    assert amber > 200 > 10 > max(blue, red)


@pytest.mark.parametrize(("share", "warm_up_s"), [(0.15, 60), (0.15, 10), (0.15, 2), (0.03, 300), (-0.05, 30)])
def test_a_lamp_that_is_cold_after_stored_references_does_not_pass(references, share, warm_up_s):
    rig = wheel({"lamps": {"light": {"warm_up": share, "warm_up_s": warm_up_s}}})
    result, *_ = captured(rig, references=references)
    assert check(result, "blue", "drift").result != "pass"


@pytest.mark.parametrize("level", [0.4, 0.7, 0.99, 1.16])
def test_a_lamp_at_another_level_is_measured_on_the_white(references, level):
    result, truth, _ = captured(wheel({"lamps": {"light": {"level": level}}}), references=references)
    assert np.abs(bias(result, truth)).max() < 0.004
    assert {check(result, name, "drift").result for name in NAMES} == {"pass" if level == 0.99 else "warn"}


def test_a_steady_drift_after_stored_references_is_followed_back_to_the_object(references):
    result, truth, _ = captured(wheel({"drift": -0.02}), references=references)
    assert result.bands[0].lamp_level < 0.985 and np.abs(bias(result, truth)).max() < 0.003


def test_one_seed_gives_one_cube_however_long_ago_the_references_were_stored(tmp_path, monkeypatch):
    def opened_at(time_s):
        monkeypatch.setattr(Clock, "epoch_s", lambda _: 1.8e9 + time_s)

    opened_at(0)
    references, cubes = bandrig.capture_references(wheel(), tmp_path / "refs.h5").path, []
    for later_s in (0, 10, 30):
        opened_at(later_s)
        cubes.append(captured(wheel({"drift": -0.02}), references=references)[0].cube.data)
    assert np.abs(np.diff(cubes, axis=0)).max() < 1e-6


def test_a_lamp_that_has_burnt_on_since_stored_references_passes_and_replays(tmp_path):
    with bandrig.open_rig(wheel({"drift": -0.02})) as rig:
        references = bandrig.capture_references(rig, tmp_path / "refs.h5").path
        result = bandrig.capture(rig, tmp_path / "cube.h5", references=references, record=True)
        assert result.verdict == "pass" and result.bands[-1].lamp_level < 0.997
        assert np.abs(bias(result, rig.truth())).max() < 0.004
    replayed = bandrig.capture(tmp_path / "cube.replay.yaml", references=references)
    np.testing.assert_allclose(replayed.cube.data, result.cube.data, atol=1e-6)


def test_with_nobody_to_show_the_white_the_verdict_is_warn(references):
    with bandrig.open_rig(wheel()) as rig:
        rig.attended = False
        result = bandrig.capture(rig, references=references)
        assert rig.operator.steps == [] and set(raised(result)) == {(name, "drift") for name in NAMES}
    assert "not shown again" in result.findings[0] and result.verdict == "warn"


@pytest.mark.parametrize("plain", [False, True])
def test_an_object_left_in_place_of_the_closing_white_corrects_nothing(references, tmp_path, plain):
    with bandrig.open_rig(wheel(scene=plain_scene(tmp_path, 0.9) if plain else "chinaware")) as rig:
        rig.bench.show = lambda *anything: None
        result = bandrig.capture(rig, references=references)
        assert np.abs(bias(result, rig.truth())).max() < 0.002
    assert "did not show the white" in check(result, "red", "drift").detail and result.verdict == "warn"


def test_a_change_of_colour_before_a_retake_or_a_resume_is_corrected_by_band(references, tmp_path):
    cooler = wheel({"lamps": HALOGEN_10_K_COOLER})
    captured(wheel(), tmp_path / "cube.h5")
    result, truth, _ = captured(cooler, tmp_path / "cube.h5", retake="blue")
    assert np.abs(bias(result, truth)).max() < 0.0015
    much_cooler = wheel({"lamps": {"light": {"level": 0.9, "thermal": True}}})
    with pytest.raises(Cancelled):
        stop = stop_at("object", "red", 2, Cancelled())
        bandrig.capture(much_cooler, tmp_path / "stopped.h5", references=references, listener=stop)
    result, truth, _ = captured(cooler, tmp_path / "stopped.h5", resume=True)
    assert result.bands[0].lamp_level < result.bands[1].lamp_level - 0.01 < 0.9
    assert np.abs(bias(result, truth)).max() < 0.002


@pytest.mark.parametrize(
    ("device", "said", "refused"),
    [
        (SimulatedLight, {"identity": "another lamp"}, "light's identity"),
        (SimulatedLight, {"colour_temperature_k": "2850"}, "light's colour_temperature_k"),
        (SimulatedWheel, {"identity": "another wheel"}, "wheel's identity"),
        (SimulatedLight, {"temperature_c": "41"}, None),
    ],
)
def test_only_a_devices_readings_may_differ_from_the_references(references, monkeypatch, device, said, refused):
    describe = device.describe
    monkeypatch.setattr(device, "describe", lambda self: describe(self) | said)
    if refused:
        with pytest.raises(InputError, match=refused):
            bandrig.capture(wheel(), references=references)
    else:
        assert bandrig.capture(wheel(), references=references).verdict == "pass"


def test_a_capture_and_a_correction_have_one_rule_for_the_age_of_references(references, tmp_path):
    with bandrig.open_rig(wheel(references={"max_age_h": 48})) as rig:
        rig.clock.sleep(20 * 3600)
        cube = bandrig.capture(rig, tmp_path / "cube.h5", references=references).path
        rig.clock.sleep(60 * 3600)
        late = bandrig.capture_references(rig, tmp_path / "late.h5").path
    assert bandrig.correct(cube, tmp_path / "again.h5", references=references).verdict == "pass"
    with pytest.raises(InputError, match="max_age_h` is 48"):
        bandrig.correct(cube, tmp_path / "late-again.h5", references=late)


def test_references_serve_once_the_pixel_size_has_been_measured(tmp_path):
    path = bandrig.capture_references(wheel(setup={"pixel_size_um": None}), tmp_path / "refs.h5").path
    assert bandrig.capture(wheel(), references=path).cube.pixel_size_um == 14


def test_the_white_left_on_the_stage_after_its_own_references_is_named():
    with bandrig.open_rig(wheel(setup={"registration": "scene"})) as rig:
        show = rig.bench.show
        rig.bench.show = lambda shown, position: show("white")
        result = bandrig.capture(rig)
    assert np.allclose(result.cube.data, 1, atol=0.03) and check(result, "red", "object").result == "warn"


def test_findings_are_told_before_the_white_is_asked_for(caplog):
    class Person(Operator):
        def request(self, step):
            told[step.action] = caplog.text

        tell = request

    told = {}
    flickering = wheel({"flicker": 0.03})
    with bandrig.open_rig(
        flickering.changed(bands=flickering.settings["bands"][:1], light_budget_s=60), operator=Person()
    ) as rig:
        rig.simulated = ()
        bandrig.capture(rig)
    assert "Before you move the object: WARN, flicker" in told["white"] and "drift," not in told["white"]
    assert "Before you" not in told["object"]


def test_flicker_between_two_closing_whites_is_not_followed_back_as_a_trend():
    take = Take.model_construct(sitting=0, time_s=0)
    found = [
        _level_at(take, _Reading(None, -900, 1), [_Reading(0, 27, 1.011, error), _Reading(0, 31.5, 0.992, error)])
        for error in (0.004, 0)
    ]
    assert 0 < found[0].trend < 0.025 and found[1].trend == pytest.approx(0.114)
