"""The home-made LED ring, in the dialects that such programs speak."""

import os
from itertools import product

import numpy as np
import pytest
from hardware_support import RING, opened, over, rehearsing, side_by_side, small_rig

from bandrig import capture
from bandrig.acquire.engine.opening import open_rig
from bandrig.acquire.rig.simulated import simulated_camera
from bandrig.analysis.errors import InputError
from bandrig.drivers.clock import VirtualClock
from bandrig.drivers.errors import DeviceError, SettingError
from bandrig.drivers.interfaces import Context
from bandrig.drivers.waiting import wait_until
from bandrig.simulation.emulators import FAULT_KINDS, Fault, LEDRingEmulator, serve_pty

UNASKED = RING | {"status_command": None, "dark_status": None}
EACH = {"on_command": "L{channel}={level:03d}", "off_command": "L{channel}=000", "reply": "L{channel} {level}"}


@pytest.mark.parametrize(
    ("keys", "wire"),
    [
        ({}, b"OFF\nLED 2 102\n"),
        (EACH | {"line_end": "\r\n"}, b"L0=000\r\nL1=000\r\nL2=000\r\nL2=102\r\n"),
        ({"on_command": '{"led":{channel},"pwm":"{level:X}"}', "level_max": 4095}, b'OFF\n{"led":2,"pwm":"666"}\n'),
        ({"on_command": "\xff{channel}{level:c}", "off_command": "\0", "line_end": "", "reply": ""}, b"\0\0\xff2f"),
    ],
)
def test_one_channel_is_lit_alone_in_any_dialect(keys, wire):
    emulator = LEDRingEmulator(**UNASKED | keys, lit={"0": 255})
    with over(emulator, "light", "led-ring", **UNASKED | keys) as (ring, optics):
        ring.on("red", 40)
        assert wait_until(lambda: optics.levels == {"red": 40}, 2)
        assert b"".join(emulator.commands) == wire
        ring.on("green")
        assert wait_until(lambda: optics.levels == {"green": 100}, 2)
        ring.close()
        assert wait_until(lambda: not optics.levels, 2)


def test_it_switches_or_says_why_not():
    side_by_side(check_switching, product(FAULT_KINDS, [True, False]))


def check_switching(kind, lit):
    emulator, fault = LEDRingEmulator(**RING), Fault(kind, times=None, delay_s=0.12)
    timeout_s = 1 if kind in ("junk", "split") else 0.1
    with over(emulator, "light", "led-ring", **RING, timeout_s=timeout_s) as (ring, optics):
        if not lit:
            ring.on("red")
        emulator.faults.append(fault)
        try:
            ring.on("red") if lit else ring.off()
        except DeviceError as error:
            assert kind not in ("junk", "split") and str(error).startswith("led-ring on ")
        else:
            assert bool(optics.levels) == lit
        assert fault.fired
        emulator.faults.clear()
        ring._may_be_lit = False


def test_a_channel_that_will_not_go_off_leaves_no_other_lit():
    emulator = LEDRingEmulator(**UNASKED | EACH)
    with over(emulator, "light", "led-ring", **UNASKED | EACH, timeout_s=0.1) as (ring, optics):
        ring.on("red")
        emulator.faults.append(Fault("error", on=b"L0", times=None))
        with pytest.raises(DeviceError, match="L0=000"):
            ring.off()
        assert (optics.levels, ring.is_on()) == ({}, True)


@pytest.mark.skipif(os.name != "posix", reason="it needs a pseudo-terminal")
def test_a_board_that_restarts_with_its_port_is_given_time():
    emulator, context = LEDRingEmulator(**RING, lit={"0": 1}), Context(None, VirtualClock())
    heard_s = []
    emulator.on_light = lambda levels: heard_s.append(context.clock.now_s())
    with serve_pty(emulator) as port, opened("light", "led-ring", context, port=port, **RING):
        context.close()
    assert heard_s == [2]


def ring_rig(**keys):
    return small_rig("examples/led-ring").changed(light=keys, simulation={"noise": "none"})


def test_a_rehearsal_gives_the_simulated_lights_cube():
    rig = ring_rig()
    with rehearsing() as emulators, open_rig(rig, rehearse=True) as engine:
        data = capture(engine).cube.data
    assert len(emulators["light"].commands) > 10
    plain = rig.rewired({"light": {"driver": "simulated"}, "camera": simulated_camera(rig)})
    with open_rig(plain, rehearse=True) as engine:
        np.testing.assert_array_equal(data, capture(engine).cube.data)


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"on_command": "LED {chanel}"}, "{chanel} cannot be filled in"),
        ({"on_command": "LED {level}"}, "give both `leds` and a {channel}"),
        ({"off_command": False}, "put it in quotes"),
        ({"line_end": "\\n"}, "double quotes"),
        ({"leds": {"a": 1, "b": 1}}, "the same text"),
        ({"on_command": "{channel}→"}, "no single byte"),
        ({"on_command": "{channel}{level:c}", "level_max": 256}, "can be at most 255"),
    ],
)
def test_a_slip_in_the_rig_file_is_named(keys, message):
    with pytest.raises(InputError, match=message):
        ring_rig(**keys)


@pytest.mark.parametrize(
    ("channel", "level", "message"),
    [(None, 9, "needs a channel"), ("uv", 9, "blue, green, red"), ("red", 0.1, "dims from 0.392")],
)
def test_what_it_cannot_light_is_refused(channel, level, message):
    with over(LEDRingEmulator(**RING), "light", "led-ring", **RING) as (ring, optics):
        with pytest.raises(SettingError, match=message):
            ring.on(channel, level)
        assert not optics.levels
