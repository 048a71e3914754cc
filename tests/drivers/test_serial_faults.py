"""Every injected fault ends in the right state, or in a message with the device, the command and a remedy."""

import re
from functools import partial

import pytest
from hardware_support import SERIAL_LIGHTS, SERIAL_WHEELS, over, side_by_side

from bandrig.drivers.errors import DeviceError
from bandrig.simulation.emulators import FAULT_KINDS, CoolLEDEmulator, Fault, SC10Emulator, VariSpecEmulator

HARMLESS = ("junk", "split")


def hasty(kind):
    """Short deadlines where they will be waited out."""
    return 5.0 if kind in HARMLESS else 0.12


def check_message(error, name):
    assert re.fullmatch(rf"{name} on socket://\S+: the command \S.* .+\. [A-Z].+\.", str(error)), error


def faults():
    """Each kind on the command that acts, once and for good, and once on the command that reads back."""
    for kind in FAULT_KINDS:
        yield kind, {}
        yield kind, {"times": None}
        if kind not in ("jam", "stuck"):
            yield kind, {"on": rb".*\?|\xcc"}


@pytest.mark.parametrize("name", SERIAL_WHEELS)
def test_a_wheel_arrives_or_says_why_not(name):
    side_by_side(partial(check_wheel, name), faults())


def check_wheel(name, kind, keys):
    emulator, fault = SERIAL_WHEELS[name](), Fault(kind, delay_s=0.18, **keys)
    with over(emulator, "wheel", name, timeout_s=hasty(kind), move_timeout_s=hasty(kind)) as (wheel, optics):
        emulator.faults.append(fault)
        first = wheel.limits[0]
        try:
            wheel.move(first + 2)
        except DeviceError as error:
            assert kind not in HARMLESS
            check_message(error, name)
        else:
            assert optics.position == first + 2
        assert fault.fired
        if fault.times:
            wheel.move(first + 3)
            assert wheel.position() == optics.position == first + 3


@pytest.mark.parametrize("lit", [True, False], ids=["on", "off"])
@pytest.mark.parametrize("name", SERIAL_LIGHTS)
def test_a_light_switches_or_says_why_not(name, lit):
    side_by_side(partial(check_light, name, lit), faults())


def check_light(name, lit, kind, keys):
    emulator, fault = SERIAL_LIGHTS[name](), Fault(kind, delay_s=0.18, **keys)
    channel = {"channel": "B"} if name == "coolled-pe" else {}
    with over(emulator, "light", name, timeout_s=hasty(kind), **channel) as (light, optics):
        if not lit:
            light.on()
        emulator.faults.append(fault)
        try:
            light.on() if lit else light.off()
        except DeviceError as error:
            assert kind not in HARMLESS
            check_message(error, name)
        else:
            assert bool(optics.levels) == lit
        assert fault.fired
        if fault.times:
            light.off()
            assert not optics.levels
        emulator.faults.clear()


@pytest.mark.parametrize("kind", ["mute", "late"])
def test_a_toggle_whose_reply_is_lost_is_not_sent_again(kind):
    emulator = SC10Emulator(faults=[Fault(kind, delay_s=0.25)])
    with over(emulator, "light", "thorlabs-sc10", timeout_s=0.2) as (light, optics):
        light.on()
        assert optics.levels
        assert (emulator.faults[0].fired, emulator.commands.count(b"ens\r")) == (1, 1)


def test_a_tripped_interlock_is_named():
    with (
        over(SC10Emulator(values={"interlock": 1}), "light", "thorlabs-sc10", timeout_s=0.2) as (light, _),
        pytest.raises(DeviceError, match="Close its interlock"),
    ):
        light.on()


@pytest.mark.parametrize("star", [True, False])
def test_a_refusal_that_looks_like_success_is_found(star):
    emulator = VariSpecEmulator(star_after_refusal=star)
    with over(emulator, "wheel", "varispec") as (wheel, _):
        emulator.initialised = False
        with pytest.raises(DeviceError, match=r"'W 500.00' gave error 4 \(not initialised\)"):
            wheel.move(500)
        assert wheel.position() == (None if star else 560)


def test_a_jammed_led_carriage_leaves_the_object_dark():
    emulator = CoolLEDEmulator(model="pE-4000", faults=[Fault("jam", b"LOAD")])
    with over(emulator, "light", "coolled-pe", move_timeout_s=0.2) as (light, optics):
        light.on("365")
        with pytest.raises(DeviceError, match="'LOAD:470' did not load"):
            light.on("470")
        assert emulator.faults[0].fired
        assert not optics.levels
