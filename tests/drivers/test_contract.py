"""What every camera, wheel, axis, light and operator promises. Each is judged by its mechanism, not by its own word."""

import io
from contextlib import closing, contextmanager
from functools import partial

import pytest
from hardware_support import DEMO, DEMO_CAMERA, RING, VIKY_CAMERA, Person, needs_viky, opened, over, quick_sockets
from made_up_genicam import MadeUpCamera

from bandrig.acquire.engine.opening import open_rig
from bandrig.acquire.rig.file import load_rig
from bandrig.drivers.clock import VirtualClock
from bandrig.drivers.contract import AxisContract, CameraContract, LightContract, WheelContract
from bandrig.drivers.errors import Cancelled
from bandrig.drivers.interfaces import Context, LightSource
from bandrig.drivers.operator import Step, TerminalOperator
from bandrig.drivers.registry import BUILT_IN
from bandrig.simulation.devices import SimulatedOperator
from bandrig.simulation.emulators import (
    CoolLEDEmulator,
    FW102CEmulator,
    GRBLEmulator,
    KL2500Emulator,
    LambdaEmulator,
    LEDRingEmulator,
    MS2000Emulator,
    ProScanEmulator,
    SC10Emulator,
    VariSpecEmulator,
    ZaberEmulator,
    serve,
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
    "sutter-lambda XL": on("sutter-lambda", LambdaEmulator, model="LBXL"),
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
    "sutter-lambda 10-B, two shutters": on(
        "sutter-lambda", LambdaEmulator, {"model": "10-B"}, model="10-B", two_shutters=True, modes=(b"\xdc", b"\xdd")
    ),
    "sutter-lambda XL, second shutter dimmed": on(
        "sutter-lambda",
        LambdaEmulator,
        {"shutter": "B"},
        model="LBXL",
        two_shutters=True,
        shutter="B",
        modes=(b"\xde\r", b"\xde\x01"),
    ),
    "led-ring": on("led-ring", LEDRingEmulator, RING, **RING, lit={"1": 9}, echoes=True),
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
def drive(name, model, keys, kind):
    emulator = model()
    with quick_sockets(), serve(emulator) as port, closing(Context(Person(), VirtualClock(), name="focus")) as context:
        with opened(kind, name, context, port=port, **keys) as axis:
            yield axis, lambda: list(emulator.motors.values())[2].position_um
        assert not emulator.homings


@contextmanager
def micromanager_drive(kind):
    with (
        closing(Context(Person(), VirtualClock(), name="focus")) as context,
        opened(kind, "micromanager", context, **DEMO) as axis,
    ):
        yield axis, partial(axis._device.core.getPosition, "Z")


AXES = {
    "asi": partial(drive, "asi", MS2000Emulator, {}),
    "grbl": partial(drive, "grbl", GRBLEmulator, {}),
    "prior": partial(drive, "prior", ProScanEmulator, {}),
    "zaber": partial(drive, "zaber", ZaberEmulator, {"device": 3, "um_per_unit": 0.047625}),
    "micromanager": micromanager_drive,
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


class Judged:
    """Runs a contract on each of `CASES`, which give a device and a function that tells its true state."""

    @pytest.fixture(autouse=True)
    def case(self, name):
        self.case = name

    @contextmanager
    def opened(self):
        with self.CASES[self.case](self.KIND) as (device, self.mechanism):
            yield device

    def truth(self, device):
        return self.mechanism()


@pytest.mark.parametrize("name", [pytest.param(name, marks=[needs_viky] * (name == "genicam")) for name in CAMERAS])
class TestCamera(Judged, CameraContract):
    def opened(self):
        return CAMERAS[self.case]()


@pytest.mark.parametrize("name", WHEELS)
class TestWheel(Judged, WheelContract):
    KIND, CASES = "wheel", WHEELS


@pytest.mark.parametrize("name", AXES)
class TestAxis(Judged, AxisContract):
    KIND, CASES = "axis", AXES


@pytest.mark.parametrize("name", LIGHTS)
class TestLight(Judged, LightContract):
    KIND, CASES = "light", LIGHTS
    channel = property(lambda self: "red" if self.case == "led-ring" else None)

    def test_closing_darkens_it(self):
        # A rig darkens its simulated lights itself.
        if self.case not in ("simulated", "followed"):
            super().test_closing_darkens_it()


def test_no_driver_escapes_this_suite():
    for kind, tested in (("camera", CAMERAS), ("wheel", WHEELS), ("light", LIGHTS), ("axis", {*AXES, "manual"})):
        assert set(BUILT_IN[kind]) <= set(tested)


class Forgetful(LightSource):
    """It does all that a light must, but stays lit when it is closed, and counts its switchings in `describe`."""

    lit = switchings = 0

    @classmethod
    def open(cls, settings, context):
        return cls()

    def describe(self):
        return {"identity": "forgetful", "switchings": str(self.switchings)}

    def check(self, channel, level_percent):
        pass

    def on(self, channel=None, level_percent=None):
        self.lit, self.switchings = True, self.switchings + 1

    def off(self):
        self.lit = False

    def is_on(self):
        return bool(self.lit)


@pytest.mark.parametrize(
    ("test", "message"),
    [
        ("test_closing_darkens_it", "still lit after `close`"),
        ("test_it_starts_dark_and_is_what_it_says", "switchings changed in use"),
        ("test_it_refuses_a_level_it_lacks_without_lighting", "without raising SettingError"),
    ],
)
def test_the_contract_names_what_a_driver_gets_wrong(test, message):
    contract = LightContract()
    contract.driver = Forgetful
    with pytest.raises(AssertionError, match=message):
        getattr(contract, test)()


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
