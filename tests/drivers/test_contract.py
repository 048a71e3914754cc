"""What every camera, wheel, light and operator promises. Each is judged by its mechanism, not by its own word."""

import io
from contextlib import closing, contextmanager
from functools import partial

import numpy as np
import pytest
from hardware_support import DEMO, DEMO_CAMERA, VIKY_CAMERA, Person, needs_viky, opened, over
from made_up_genicam import MadeUpCamera

from bandrig.acquire.engine.opening import open_rig
from bandrig.acquire.rig.file import load_rig
from bandrig.drivers.errors import Cancelled, SettingError
from bandrig.drivers.interfaces import Context
from bandrig.drivers.operator import Step, TerminalOperator
from bandrig.drivers.registry import BUILT_IN
from bandrig.simulation.devices import SimulatedOperator
from bandrig.simulation.emulators import (
    CoolLEDEmulator,
    FW102CEmulator,
    KL2500Emulator,
    LambdaEmulator,
    SC10Emulator,
    VariSpecEmulator,
)
from bandrig.simulation.followers import FollowedLight, FollowedWheel


def simulated_rig(**changes):
    return open_rig(load_rig("stereoscope", camera={"width": 48, "height": 32}, **changes))


def physical(kind, bench):
    return (lambda: bench.position) if kind == "wheel" else (lambda: bench.lit)


@contextmanager
def simulated(kind, **changes):
    with simulated_rig(**changes) as rig:
        yield getattr(rig, kind), physical(kind, rig.bench)


@contextmanager
def serial(name, model, switches, keys, kind):
    with over(model(**switches), kind, name, **keys) as (device, optics):
        yield device, (lambda: optics.position) if kind == "wheel" else (lambda: bool(optics.levels))


@contextmanager
def followed(kind):
    name, model, follower = {
        "wheel": ("thorlabs-fw102c", FW102CEmulator, FollowedWheel),
        "light": ("thorlabs-sc10", SC10Emulator, FollowedLight),
    }[kind]
    with simulated_rig() as rig, over(model(), kind, name) as (device, _):
        yield follower(device, rig.bench, kind), physical(kind, rig.bench)


@contextmanager
def manual(kind):
    with simulated_rig() as rig, opened(kind, "manual", Context(SimulatedOperator(rig.bench))) as device:
        yield device, physical(kind, rig.bench)


@contextmanager
def micromanager(kind):
    label = "Emission" if kind == "wheel" else "White Light Shutter"
    with opened(kind, "micromanager", device=label, **DEMO) as device:
        read = partial(device._device.core.getProperty, label, "State")
        yield device, (lambda: int(read()) + 1) if kind == "wheel" else (lambda: read() == "1")


def on(name, emulator, keys=None, **switches):
    return partial(serial, name, emulator, switches, keys or {})


# Where the protocol sheets leave something open, the emulator is run both ways.
SHARED = {"simulated": simulated, "followed": followed, "manual": manual, "micromanager": micromanager}
LAMBDAS = {
    "sutter-lambda": on("sutter-lambda", LambdaEmulator),
    "sutter-lambda deaf to repeats": on("sutter-lambda", LambdaEmulator, ignores_repeats=True, on_line=True),
    "sutter-lambda 10-B dimmed": on("sutter-lambda", LambdaEmulator, model="10-B", modes=(b"\xde\r", b"")),
    "sutter-lambda 10-2": on("sutter-lambda", LambdaEmulator, {"model": "10-2"}, model="10-2", short_echo=True),
}
WHEELS = {
    **SHARED,
    **LAMBDAS,
    "simulated tunable": partial(simulated, bands=[{"name": "a", "tune_nm": 500}]),
    "sutter-lambda B": on("sutter-lambda", LambdaEmulator, {"wheel": "B", "speed": 0}, wheel="B"),
    "sutter-lambda C": on("sutter-lambda", LambdaEmulator, {"wheel": "C", "speed": 7}, wheel="C"),
    "thorlabs-fw102c": on("thorlabs-fw102c", FW102CEmulator),
    "thorlabs-fw102c 12 slots, just on": on("thorlabs-fw102c", FW102CEmulator, slots=12, first_command_fails=True),
    "varispec": on("varispec", VariSpecEmulator),
    "varispec left brief": on("varispec", VariSpecEmulator, reply_format=1, lower_case=True, error=12),
    "varispec left talkative": on("varispec", VariSpecEmulator, reply_format=2, range_nm=(850, 1800)),
}
LIGHTS = {
    **SHARED,
    **LAMBDAS,
    "sutter-lambda B, open": on(
        "sutter-lambda", LambdaEmulator, {"shutter": "B"}, shutter="B", shutters={"A": 0xAC, "B": 0xBA}
    ),
    "coolled-pe": on("coolled-pe", CoolLEDEmulator, {"channel": "B"}, records={"A": "SN100"}),
    "coolled-pe terse, on TTL": on(
        "coolled-pe", CoolLEDEmulator, {"channel": "AC"}, greets=False, answers_in_full=False, ttl_high=True
    ),
    "coolled-pe 4000": on("coolled-pe", CoolLEDEmulator, {"channel": 740}, model="pE-4000"),
    "schott-kl2500": on("schott-kl2500", KL2500Emulator),
    "schott-kl2500 lower case": on("schott-kl2500", KL2500Emulator, lower_case=True),
    "thorlabs-sc10": on("thorlabs-sc10", SC10Emulator),
    "thorlabs-sc10 open, just on": on(
        "thorlabs-sc10", SC10Emulator, values={"ens": 1, "closed": 0, "mode": 5}, first_command_fails=True
    ),
}


@contextmanager
def simulated_camera():
    with simulated_rig() as rig:
        yield rig.camera


CAMERAS = {
    "simulated": simulated_camera,
    "genicam": lambda: opened("camera", "genicam", **VIKY_CAMERA),
    "genicam triggered": lambda: closing(MadeUpCamera().open()),
    "genicam free-running": lambda: closing(MadeUpCamera().open(software_trigger=False)),
    "micromanager": lambda: opened("camera", "micromanager", **DEMO_CAMERA),
}


@pytest.fixture(params=[pytest.param(name, marks=[needs_viky] * (name == "genicam")) for name in CAMERAS])
def camera(request):
    with CAMERAS[request.param]() as camera:
        yield camera


@pytest.fixture(params=WHEELS)
def wheel(request):
    with WHEELS[request.param]("wheel") as pair:
        yield pair


@pytest.fixture(params=LIGHTS)
def light(request):
    with LIGHTS[request.param]("light") as pair:
        yield pair


def test_no_driver_escapes_this_suite():
    for kind, tested in (("camera", CAMERAS), ("wheel", WHEELS), ("light", LIGHTS)):
        assert set(BUILT_IN[kind]) <= set(tested)


def check_description_and_close(device):
    described = device.describe()
    assert described["identity"]
    assert all(isinstance(value, str) for value in described.values())
    device.close()
    device.close()


def test_camera_gives_whole_frames_that_the_caller_owns(camera):
    state = camera.state()
    pairs = [(frame, frame.copy()) for frame in camera.frames(7)]
    assert len(pairs) == 7
    assert state.full_scale.bit_count() == state.bit_depth
    for frame, copy in pairs:
        assert frame.shape == (state.rows, state.columns)
        assert frame.dtype in (np.uint8, np.uint16)
        assert 0 < frame.max() <= state.full_scale
        assert frame.flags.writeable
        np.testing.assert_array_equal(frame, copy)
    assert not np.shares_memory(pairs[0][0], pairs[1][0])
    check_description_and_close(camera)


def test_camera_is_ready_again_after_an_abandoned_series(camera):
    with closing(camera.frames(1000)) as frames:
        next(frames)
    assert len(list(camera.frames(2))) == 2


def test_camera_sets_the_nearest_exposure_or_refuses(camera):
    if (limits := camera.state().exposure_range_ms) is None:
        with pytest.raises(SettingError, match="exposure"):
            camera.set_exposure_ms(5)
        return
    for asked, nearest in ((np.float32(5), 5), (1e-9, limits[0]), (1e12, limits[1])):
        assert camera.set_exposure_ms(asked) == camera.state().exposure_ms == pytest.approx(nearest, rel=0.01)


def test_wheel_is_where_it_says(wheel):
    wheel, truth = wheel
    low, high = wheel.limits
    for position in (high, low + (100.25 if wheel.tunable else 2), low, low, high):
        wheel.move(position)
        assert truth() == position
        assert wheel.position() == position
    check_description_and_close(wheel)


def test_wheel_refuses_what_it_lacks_without_moving(wheel):
    wheel, truth = wheel
    low, high = wheel.limits
    wheel.move(low + 1)
    for position in (low - 1, high + 1, float("nan"), *[low + 0.5] * (not wheel.tunable)):
        with pytest.raises(SettingError, match="Correct"):
            wheel.move(position)
    assert truth() == low + 1


def test_light_starts_dark_and_is_what_it_says(light):
    light, truth = light
    assert not truth()
    for lit in (False, True, True, False, False, True, False):
        light.on() if lit else light.off()
        assert truth() == lit
        assert light.is_on() == lit
    check_description_and_close(light)


def test_light_refuses_a_level_it_lacks_without_lighting(light):
    light, truth = light
    for level_percent in (0, 101):
        with pytest.raises(SettingError):
            light.on(None, level_percent)
    assert not truth()


@pytest.mark.parametrize("name", [name for name in LIGHTS if name not in ("simulated", "followed")])
def test_closing_a_real_light_darkens_it(name):
    with LIGHTS[name]("light") as (light, truth):
        light.on()
        light.close()
        assert not truth()


def test_manual_devices_ask_only_for_changes_and_never_on_closing():
    person = Person()
    with opened("light", "manual", Context(person)) as light, opened("wheel", "manual", Context(person)) as wheel:
        for _ in range(2):
            light.on()
            wheel.move(3)
        person.cancels = True
        with pytest.raises(Cancelled):
            wheel.move(4)
        assert wheel.position() is None
    assert [step.action for step in person.asked] == ["light_on", "wheel"]
    assert [step.action for step in person.told] == ["light_off"]


class Keyboard(io.StringIO):
    def isatty(self):
        return True


@pytest.fixture(params=["terminal", "simulated"])
def operator(request):
    if request.param == "terminal":
        yield TerminalOperator()
    else:
        with simulated_rig() as rig:
            yield SimulatedOperator(rig.bench, TerminalOperator(), ("cap",))


def test_operator_waits_when_asked_but_not_when_told(operator, monkeypatch, capsys):
    step, keyboard = Step("cap", "Cap the lens."), Keyboard("\nq\n")
    monkeypatch.setattr("sys.stdin", keyboard)
    operator.tell(step)
    assert keyboard.tell() == 0
    operator.request(step)
    assert keyboard.tell() == 1
    for _ in ("q", "the end of the input"):
        with pytest.raises(Cancelled, match="Cap the lens"):
            operator.request(step)
    assert capsys.readouterr().err.count("Cap the lens.") == 4
