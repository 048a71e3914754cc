"""One contract for every motorised axis, its faults, and other people's clients against the emulators."""

import _thread
import sys
import threading
from contextlib import closing, contextmanager
from itertools import product

import pytest
from hardware_support import DEMO, Person, opened, quick_sockets, side_by_side

from bandrig.drivers.clock import VirtualClock
from bandrig.drivers.errors import Cancelled, DeviceError, SettingError
from bandrig.drivers.interfaces import Context
from bandrig.drivers.motion import motor
from bandrig.drivers.registry import BUILT_IN
from bandrig.drivers.waiting import wait_until
from bandrig.simulation.emulators import (
    Fault,
    GRBLEmulator,
    MS2000Emulator,
    ProScanEmulator,
    ZaberEmulator,
    serve,
    serve_pty,
)

ZABER = {"device": 3, "um_per_unit": 0.047625}
USUAL = {
    "prior": (ProScanEmulator, {}),
    "asi": (MS2000Emulator, {}),
    "zaber": (ZaberEmulator, ZABER),
    "grbl": (GRBLEmulator, {}),
}
QUIRKS = [
    ("prior", {"late_reply": False}, {}),
    ("prior", {"states_unit": False}, {"um_per_unit": 0.1}),
    ("asi", {"old_firmware": True, "units_per_mm": 1000}, {}),
    ("asi", {"states_unit": False}, {"um_per_unit": 0.1}),
    ("zaber", {"chatty": True}, {}),
    ("grbl", {"inches": True, "work_offset_um": 700.0}, {}),
    ("grbl", {"deaf_s": 0.1}, {}),
]


@pytest.fixture(autouse=True)
def little_patience(monkeypatch):
    monkeypatch.setattr(motor, "GRACE_S", 0.03)


def named(name, operator=None):
    return closing(Context(operator or Person(), VirtualClock(), name=name))


@contextmanager
def focus(driver, switches=None, **keys):
    """A driver as the rig's focus, its emulator, and the emulated motor."""
    model, usual = USUAL[driver]
    emulator = model(**switches or {})
    keys = {"timeout_s": 0.3, "move_timeout_s": 0.4} | usual | keys
    with quick_sockets(), serve(emulator) as port, named("focus") as context:
        with opened("axis", driver, context, port=port, **keys) as axis:
            yield axis, emulator, list(emulator.motors.values())[2]
        assert not emulator.homings


def test_no_driver_escapes():
    assert set(BUILT_IN["axis"]) == {*USUAL, "micromanager", "manual"}


@pytest.mark.parametrize(("driver", "switches", "keys"), [(name, {}, {}) for name in USUAL] + QUIRKS)
@pytest.mark.parametrize("sign", [1, -1])
def test_an_axis_is_at_rest_where_it_says(driver, switches, keys, sign):
    with focus(driver, switches, **keys, reverse=sign < 0) as (axis, emulator, drive):
        start, really = axis.position(), [each.position_um for each in emulator.motors.values()]
        for step in (120.3, -45.0, -45.0, 0.0):
            axis.move(start + step)
            assert not emulator.moving and axis.position() == pytest.approx(start + step, abs=2)
            assert drive.position_um - really[2] == pytest.approx(sign * step, abs=2)
        axis.stop()
        assert [each.position_um for each in emulator.motors.values()][:2] == really[:2]
        assert axis.describe()["identity"]


@pytest.mark.parametrize("driver", USUAL)
def test_a_faulty_move_arrives_or_is_an_error_and_leaves_nothing_moving(driver):
    kinds = ["junk", "split", "mute", "silence", "error", "jam", "stuck", "unplug"]
    side_by_side(check_faulty_move, product([driver], kinds))


def check_faulty_move(driver, kind):
    with focus(driver, move_timeout_s=0.15, timeout_s=0.15) as (axis, emulator, drive):
        start, really = axis.position(), drive.position_um
        emulator.faults.append(fault := Fault(kind, times=None if kind in ("error", "stuck") else 1))
        try:
            axis.move(start + 100)
        except DeviceError as error:
            assert kind not in ("junk", "split") and driver in str(error)
        else:
            assert drive.position_um == pytest.approx(really + 100, abs=1.5)
        assert fault.fired and not emulator.moving


@pytest.mark.parametrize("driver", USUAL)
def test_line_noise_is_never_taken_for_a_position(driver):
    with focus(driver) as (axis, emulator, _):
        before = axis.position()
        emulator.faults.append(fault := Fault("junk", on=b"", times=None))
        assert axis.position() == before and fault.fired


@pytest.mark.parametrize("driver", USUAL)
def test_ctrl_c_stops_a_long_move_part_of_the_way(driver):
    with focus(driver, {"time_scale": 1.0}, move_timeout_s=20) as (axis, emulator, drive):
        start, really = axis.position(), drive.position_um
        threading.Thread(target=lambda: wait_until(lambda: emulator.moving, 5) and _thread.interrupt_main()).start()
        with pytest.raises(KeyboardInterrupt):
            axis.move(start + 20_000)
        assert not emulator.moving and drive.position_um < really + 10_000
        assert axis.position() == pytest.approx(start + drive.position_um - really, abs=2)


@pytest.mark.parametrize("driver", USUAL)
def test_a_move_beyond_the_range_is_an_error(driver):
    with focus(driver) as (axis, *_), pytest.raises(DeviceError, match=r"reaches from|ended at 5"):
        axis.move(60_000)


@pytest.mark.parametrize(
    ("driver", "switches", "words"),
    [
        ("prior", {"states_unit": False}, "um_per_unit"),
        ("asi", {"states_unit": False}, "um_per_unit"),
        ("asi", {"short_um": 120.0}, "ended at -20"),
        ("zaber", {"warnings": {"3": "WR"}}, "not been homed"),
        ("grbl", {"alarm": True}, "state Alarm"),
    ],
)
def test_what_is_unknown_is_not_guessed(driver, switches, words):
    with pytest.raises(DeviceError, match=words), focus(driver, switches) as (axis, *_):
        axis.move(100)


def test_a_board_that_was_reset_does_not_move_again():
    with focus("grbl") as (axis, emulator, drive):
        axis.move(-500)
        emulator.reset()
        with pytest.raises(DeviceError, match="has been reset"):
            axis.move(-510)
        assert drive.position_um == -500


def test_the_axes_of_one_controller_share_its_port():
    emulator = ProScanEmulator()
    with quick_sockets(), serve(emulator) as port, named("x") as context:
        for context.name, position in (("x", 10), ("y", -20), ("focus", 30)):
            with opened("axis", "prior", context, port=port) as axis:
                axis.move(position)
        context.name = "tilt"
        with pytest.raises(SettingError, match="axis: z"), opened("axis", "prior", context, port=port):
            pass
    assert [each.position_um for each in emulator.motors.values()] == pytest.approx([10, -20, 30])


def test_micromanagers_stages():
    pytest.importorskip("mm_test_adapters")
    with named("x") as context:
        axes = {}
        for context.name in ("x", "y", "focus"):
            with opened("axis", "micromanager", context, **DEMO) as axes[context.name]:
                axes[context.name].move(20 * len(axes))
        assert [axis.position() for axis in axes.values()] == pytest.approx([20, 40, 60], abs=0.1)
        with pytest.raises(DeviceError, match="a move to 900"):
            axes["focus"].move(900)


def test_a_knob_is_asked_for_each_change_alone():
    person = Person()
    with named("focus", person) as context, opened("axis", "manual", context, um_per_turn=1800) as knob:
        for position in (0, 100, 100, -1100):
            knob.move(position)
        person.cancels = True
        with pytest.raises(Cancelled):
            knob.move(0)
    assert [(step.text, step.position, step.device) for step in person.asked] == [
        ("Raise the focus by 100 µm (20° of the knob).", 100, "focus"),
        ("Lower the focus by 1.20 mm (240° of the knob).", -1100, "focus"),
    ]


def test_zabers_own_client_drives_the_emulator():
    zaber = pytest.importorskip("zaber.serial")
    emulator = ZaberEmulator(chatty=False)
    with quick_sockets(), serve(emulator) as port, zaber.AsciiSerial(port) as line:
        device = zaber.AsciiDevice(line, 2)
        assert device.move_abs(100_000).reply_flag == "OK" and device.get_position() == 100_000
        assert device.move_rel(-200_000).data == "BADDATA"
    assert emulator.motors["2"].position_um == pytest.approx(4762.5)


@pytest.mark.skipif(sys.platform == "win32", reason="its clients take only a port's name")
def test_python_microscope_drives_the_emulators():
    asi, prior, zaber = (pytest.importorskip(f"microscope.controllers.{name}") for name in ("asi", "prior", "zaber"))
    with serve_pty(emulator := MS2000Emulator()) as port:
        controller = asi._ASIController(port, 9600, 0.1)
        controller.move_to_absolute_position("Y", 1234, wait=False)
        assert controller.axis_list == ["X", "Y", "Z"] and wait_until(lambda: not controller.motor_moving("Y"), 2)
        assert controller.get_absolute_position("Y") == 1234 == pytest.approx(10 * emulator.motors["Y"].position_um)
    with serve_pty(ProScanEmulator()) as port:
        assert prior._ProScanIIIConnection(port, 9600, 0.1).get_command(b"P") == b"0,0,0\r"
    with serve_pty(emulator := ZaberEmulator()) as port:
        device = zaber._ZaberDeviceConnection(zaber._ZaberConnection(port, 115200, 0.1), 1)
        device.move_to_absolute_position(1, 1000)
        device.wait_until_idle()
        assert device.get_absolute_position(1) == 1000 and device.get_limit_min(1) == 0


def test_grbl_link_understands_the_emulator():
    parser = pytest.importorskip("grbl_link.parser")
    emulator, said = GRBLEmulator(idle_at_first=False), []
    emulator.connect(said.append)
    emulator.receive(b"$J=G21G53Y1.5F100\n???G7Q\n")
    welcome, ok, *_, status, error = (parser.parse_line(line) for line in b"".join(said).decode().split("\r\n") if line)
    assert [type(each).__name__ for each in (welcome, ok, status, error)] == [
        "WelcomeMessage", "OKMessage", "StatusMessage", "ErrorMessage",
    ]  # fmt: skip
