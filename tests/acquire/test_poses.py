"""Rigs with more than one wheel or light, and with drives."""

import numpy as np
import pytest
from capture_support import captured, rms, small_rig, stop_at
from hardware_support import Person, rehearsing

import bandrig
from bandrig import Cancelled, DeviceError, InputError
from bandrig.drivers import registry
from bandrig.drivers.interfaces import Camera
from bandrig.simulation.devices import SimulatedAxis

SIMULATED = {"driver": "simulated"}
FOCUS = {"focus": SIMULATED | {"travel_um": [-100, 100]}}
BLUE, GREEN, RED = small_rig().settings["bands"]
SECOND = {"name": "second", "light": "lamp", "at": {"emission": 2}, "centre_nm": 700, "fwhm_nm": 20}


def two_of_each(emission=SIMULATED, lamp=SIMULATED, **changes):
    lights = {"lamp": lamp | {"spectrum": {"longpass_nm": 600}}}
    rig = small_rig(side_px=32, noise="none", axes={"emission": emission}, lights=lights, bands=[BLUE, SECOND, RED])
    return rig.changed(**changes)


def with_focus(offset_um=40):
    return small_rig(side_px=32, axes=FOCUS, bands=[BLUE, GREEN | {"focus_offset_um": offset_um}, RED])


def test_each_band_has_its_own_wheels_and_light_and_the_rest_are_at_home():
    seen = {}
    with bandrig.open_rig(two_of_each()) as rig:
        listener = lambda event: seen.update({(event.phase, event.band): (rig.bench.positions, *rig.bench.emission)})  # noqa: E731
        result = bandrig.capture(rig, listener=listener)
        assert result.verdict == "pass" and rms(result, rig.truth()) < 0.001
    assert seen["object", "second"] == ({"wheel": 1, "emission": 2}, ("lamp", None))
    assert seen["object", "red"] == ({"wheel": 3, "emission": 1}, ("light", None))
    assert {band for phase, band in seen if phase == "settling"} == {"blue", "second"}


@pytest.mark.parametrize(
    ("emission", "lamp"),
    [
        ({"driver": "thorlabs-fw102c", "port": "COM5"}, {"driver": "thorlabs-sc10", "port": "COM6"}),
        ({"driver": "manual"}, {"driver": "manual"}),
    ],
)
def test_further_wheels_and_lights_are_rehearsed(emission, lamp):
    person = Person()
    with rehearsing(), bandrig.open_rig(two_of_each(emission, lamp), rehearse=True, operator=person) as rig:
        result = bandrig.capture(rig)
    np.testing.assert_array_equal(result.cube.data, bandrig.capture(two_of_each()).cube.data)
    named = {step.device for step in person.asked if step.device and step.device in step.text}
    assert named == ({"emission", "lamp"} if lamp["driver"] == "manual" else set()) and not rig.bench.lit


def test_each_light_has_its_own_budget_over_all_sittings(tmp_path):
    first, *_ = captured(two_of_each(), tmp_path / "cube.h5")
    once_s = first.bands[1].frames * first.bands[1].exposure_ms / 1000
    rig = two_of_each(lamp=SIMULATED | {"budget_s": 1.5 * once_s})
    with pytest.raises(InputError, match=r"lights\.lamp\.budget_s"):
        bandrig.capture(rig, first.path, retake="second")
    assert bandrig.capture(rig, first.path, retake="blue").verdict == "pass"


def test_a_drive_moves_from_where_it_was_left_and_returns():
    seen = {}
    with bandrig.open_rig(with_focus()) as rig:
        rig.drives["focus"].move(5000)
        bandrig.capture(rig, listener=lambda event: seen.update({event.band: rig.bench.positions["focus"]}))
        seen.pop("", None)
        assert seen == {"blue": 5000, "green": 5040, "red": 5000} and rig.bench.positions["focus"] == 5000


def test_a_drive_that_cannot_say_where_it_is_is_not_moved(monkeypatch):
    monkeypatch.setattr(SimulatedAxis, "position", lambda self: None)
    with bandrig.open_rig(with_focus()) as rig, pytest.raises(DeviceError, match="cannot say where it is"):
        bandrig.capture(rig)
    assert "focus" not in rig.bench.positions


def test_no_drive_leaves_its_travel_and_a_stop_halts_it(monkeypatch):
    stops = []
    monkeypatch.setattr(SimulatedAxis, "stop", lambda self: stops.append(self.position()))
    with bandrig.open_rig(with_focus(150)) as rig, pytest.raises(DeviceError, match=r"\+150 µm .* is \[-100, 100\]"):
        bandrig.capture(rig)
    assert "focus" not in rig.bench.positions
    with pytest.raises(Cancelled):
        bandrig.capture(with_focus(), listener=stop_at("object", "green", 2, Cancelled()))
    assert stops == [40]


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"axes": {"focus": SIMULATED}}, "needs travel_um"),
        ({"axes": {"wheel": SIMULATED}}, "name of another device"),
        ({"axes": {"emission": SIMULATED | {"travel_um": [0, 1]}}}, "only focus, x, y"),
        ({"bands": [BLUE | {"at": {"emision": 2}}], "axes": {"emission": SIMULATED}}, "Did you mean 'emission'"),
        ({"bands": [BLUE | {"light": "uv"}]}, "no light 'uv'"),
        ({"bands": [BLUE | {"focus_offset_um": 5}]}, "no focus drive"),
        ({"simulation": {"flaws": {"lamps": {"Z": {}}}}}, "no light or channel"),
    ],
)
def test_mistakes_in_the_rig_file_are_named(changes, message):
    with pytest.raises(InputError, match=message):
        small_rig(**changes)


def test_a_drivers_name_matches_in_any_case():
    rig = small_rig(side_px=16, camera={"driver": "SIMULATED"}, wheel={"driver": "Simulated"})
    assert bandrig.capture(rig).cube.shape == (3, 16, 16)


def test_a_plugged_in_camera_that_calls_itself_simulated_gets_no_simulated_wheel(monkeypatch):
    monkeypatch.setitem(registry.BUILT_IN["camera"], "mine", "bandrig.drivers.interfaces:Camera")
    monkeypatch.setattr(Camera, "simulated", True)
    with pytest.raises(InputError, match=r"light\.driver is simulated but the camera"):
        small_rig(camera={"driver": "mine"})
