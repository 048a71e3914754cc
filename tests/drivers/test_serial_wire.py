"""The bytes on the wire, against published exchanges and other people's drivers, and the ports that carry them."""

import os
from contextlib import closing
from types import SimpleNamespace

import pytest
from hardware_support import Optics, Person, opened, over, quick_sockets

from bandrig.drivers.errors import DeviceError, SettingError
from bandrig.drivers.interfaces import Context
from bandrig.simulation.emulators import (
    CoolLEDEmulator,
    FW102CEmulator,
    KL2500Emulator,
    LambdaEmulator,
    SC10Emulator,
    VariSpecEmulator,
    serve,
    serve_pty,
)

needs_pty = pytest.mark.skipif(not hasattr(os, "openpty"), reason="no pseudo-terminals")

EXCHANGES = [
    (FW102CEmulator, {}, b"pos=3\rpos?\r", b"pos=3\r> pos?\r3\r> "),
    (FW102CEmulator, {}, b"foo\r", b"foo\rCommand error CMD_NOT_DEFINED\n\r> "),
    (SC10Emulator, {}, b"mode?\rclosed?\rsave\r", b"mode?\r1\r> closed?\r1\r> save\r1\r> "),
    (LambdaEmulator, {"fitted": "AB"}, b"\xfd", b"\xfd10-3WA-25WB-25WC-NCSA-VSSB-VS\r"),
    (LambdaEmulator, {}, b"\xee\x23\xaa", b"\xee\r\x23\r\xaa\r"),
    (VariSpecEmulator, {}, b"W 488\rW?\r@", b"W 488\rW?\rW 488.00\r@C"),
    (VariSpecEmulator, {}, b"W 900\r@R?\r", b"W 900\r@cR?\rR    12\r"),
    (KL2500Emulator, {}, b"0BR01f4;\r0TX?;", b"0BR01F4;0TX129C;"),
    (CoolLEDEmulator, {"greets": False}, b"CSSAXF000BSN050CXF000\nCSS?\n", b"CSSAXF000BSN050CXF000\r\n" * 2),
]


@pytest.mark.parametrize(("model", "switches", "sent", "expected"), EXCHANGES)
def test_emulators_give_the_documented_replies(model, switches, sent, expected):
    emulator, replies = model(**switches), []
    emulator.connect(replies.append)
    for byte in sent:
        emulator.receive(bytes([byte]))
    assert b"".join(replies) == expected


def test_drivers_send_the_documented_commands():
    with over(emulator := LambdaEmulator(), "wheel", "sutter-lambda", speed=2) as (wheel, _):
        wheel.move(4)
    assert b"\x23" in emulator.commands
    assert not emulator.on_line
    with over(emulator := KL2500Emulator(), "light", "schott-kl2500") as (light, optics):
        light.on(None, 50)
        assert optics.levels == {None: 50}
    assert b"0BR01F4;" in emulator.commands
    assert not emulator.values["LK"]
    with over(emulator := CoolLEDEmulator(), "light", "coolled-pe") as (light, optics):
        light.on("a", 20)
        light.on("B", 50)
        assert optics.levels == {"B": 50}
    assert b"CSSAXF000BSN050CXF000\r" in emulator.commands
    with over(emulator := FW102CEmulator(), "wheel", "thorlabs-fw102c"):
        assert emulator.values["sensors"] == 0


@needs_pty
def test_microscope_drives_the_fw102c_emulator():
    from microscope.filterwheels.thorlabs import ThorlabsFilterWheel

    optics = Optics.of(emulator := FW102CEmulator())
    with serve_pty(emulator) as port:
        wheel = ThorlabsFilterWheel(port)
        wheel.position = 3
        assert (wheel.n_positions, wheel.position, optics.position) == (6, 3, 4)
        wheel.shutdown()


@needs_pty
def test_microscope_drives_the_coolled_emulator():
    from microscope.controllers.coolled import CoolLED

    optics = Optics.of(emulator := CoolLEDEmulator())
    with serve_pty(emulator) as port:
        controller = CoolLED(port)
        channel = controller.devices["B"]
        channel.power = 0.3
        channel.enable()
        assert (list(controller.devices), channel.get_is_on(), optics.levels) == (["A", "B", "C"], True, {"B": 30})
        controller.shutdown()
        assert not optics.levels
        del controller, channel  # they talk to the device once more as they go


@needs_pty
@pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::PendingDeprecationWarning")
def test_instrumentkit_drives_the_sc10_emulator():
    from instruments.thorlabs import SC10

    optics = Optics.of(emulator := SC10Emulator())
    with serve_pty(emulator) as port:
        shutter = SC10.open_serial(port, 9600)
        assert "SC10" in shutter.name
        shutter.mode = SC10.Mode.manual
        assert (shutter.closed, shutter.interlock, shutter.enable) == (True, False, False)
        shutter.enable = True
        assert (shutter.closed, optics.levels) == (False, {None: 100})


@needs_pty
def test_a_port_is_found_by_its_usb_serial_number_and_held_alone(monkeypatch):
    with serve_pty(FW102CEmulator()) as name:
        listed = SimpleNamespace(device=name, description="FW102C", serial_number="TP0123A", location="1-2")
        monkeypatch.setattr("serial.tools.list_ports.comports", lambda: [listed])
        for port in (name, "usb:TP0123A", "USB:tp0123", "usb:1-2"):
            with opened("wheel", "thorlabs-fw102c", port=port) as wheel:
                assert wheel.position() == 1
        with opened("wheel", "thorlabs-fw102c", port=name):
            for port, message in (
                (name, "Close the other program"),
                ("usb:XY9", "no USB serial adapter is usb:XY9.*usb:TP0123A"),
                (name + "-absent", "Plug the device in.*usb:TP0123A"),
                ("nonsense://x", "Check the URL"),
            ):
                with pytest.raises(DeviceError, match=message), opened("wheel", "thorlabs-fw102c", port=port):
                    pass


def test_a_lambda_serves_as_wheel_and_light_on_one_port_and_every_byte_is_logged():
    optics, lines = Optics.of(emulator := LambdaEmulator()), []
    with (
        quick_sockets(),
        serve(emulator) as port,
        closing(Context(Person(), transcript=lines.append)) as context,
        opened("light", "sutter-lambda", context, port=port) as light,
        opened("wheel", "sutter-lambda", context, port=port) as wheel,
    ):
        light.on()
        wheel.move(5)
        assert (optics.position, optics.levels) == (5, {None: 100})
        with pytest.raises(SettingError, match="both given the port"), opened("wheel", "varispec", context, port=port):
            pass
    sent = [bytes.fromhex(line.split(" > ")[1].split("  ")[0]) for line in lines if " > " in line]
    assert sent == emulator.commands


@pytest.mark.parametrize(
    ("emulator", "name", "keys", "message"),
    [
        (SC10Emulator(), "thorlabs-fw102c", {}, "'THORLABS SC10 VERSION 1.07', which is no FW102C"),
        (KL2500Emulator(), "thorlabs-fw102c", {"timeout_s": 0.05}, "not answered .* 115200 baud"),
        (FW102CEmulator(), "thorlabs-fw102c", {"slots": 12}, "set to 6 slots"),
        (LambdaEmulator(fitted="A"), "sutter-lambda", {"wheel": "B"}, "has no wheel B"),
        (LambdaEmulator(model="10-2"), "sutter-lambda", {"timeout_s": 0.05}, "set `model: 10-2`"),
        (VariSpecEmulator(initialised=False), "varispec", {}, "not initialised"),
    ],
)
def test_the_wrong_device_on_a_port_is_named(emulator, name, keys, message):
    with pytest.raises(DeviceError, match=message), over(emulator, "wheel", name, **keys):
        pass


@pytest.mark.parametrize("switches", [{"two_shutters": True}, {"fitted": ""}])
def test_a_lambda_10_b_without_a_wheel_says_so(switches):
    with (
        pytest.raises(SettingError, match=r"this 10-B.* has no wheel A"),
        over(LambdaEmulator(model="10-B", **switches), "wheel", "sutter-lambda"),
    ):
        pass


def test_a_two_shutter_10_b_is_emulated_as_its_manual_lays_it_out():
    emulator, sent = LambdaEmulator(model="10-B", two_shutters=True, modes=(b"\xde\x48", b"\xdc")), []
    emulator.connect(sent.append)
    emulator.receive(b"\xfd\xcc")
    assert b"".join(sent)[16:] == bytes.fromhex("CC AC BC DE 01 48 DC 02 0D")
