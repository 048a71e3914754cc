"""Live sessions through the real drivers, on stand-ins for their hardware."""

import pytest
from hardware_support import DEMO_CAMERA, VIKY_CAMERA, Optics, needs_viky, quick_sockets, small_rig
from live_support import finish, next_frame, until, write_rig

from bandrig.acquire.live.session import LiveSession
from bandrig.acquire.tools.emulate import emulate
from bandrig.drivers.errors import DeviceError
from bandrig.simulation.emulators.base import Fault


@pytest.mark.parametrize("kind", ["wheel", "light"])
def test_a_serial_device_is_unplugged_in_a_capture_and_plugged_in_again(tmp_path, kind):
    rig = small_rig()
    with (
        quick_sockets(),
        emulate(rig.changed(bands=rig.settings["bands"][:3]), tmp_path / "emulated.yaml") as served,
        LiveSession(served.rig_file, tmp_path) as session,
    ):
        finish(session)
        session.take_references()
        finish(session)
        session.capture("cup")
        # The prompt's live picture talks to the devices too.
        state = until(session, lambda state: state.prompt)
        session.view(None)
        until(session, lambda state: state.off_in_s is None and state.lamp == "off")
        fault = Fault("unplug", after=4, times=None)
        served.emulators[kind].faults.append(fault)
        session.confirm(state.prompt)
        finish(session)
        stopped = session.state
        assert fault.fired
        assert isinstance(stopped.error, DeviceError)
        assert 0 < len(stopped.capture.taken) < 3
        assert stopped.lamp == ("unsure" if kind == "light" else "off")
        session.reconnect()
        finish(session)
        assert session.state.camera is None

        served.emulators[kind].faults.clear()
        session.reconnect()
        finish(session)
        session.resume()
        finish(session)
        assert (session.state.error, session.state.capture.result.verdict) == (None, "pass")
        assert not any(Optics.of(served.emulators["light"]).levels.values())


def test_a_rehearsal_reaches_no_hardware(tmp_path):
    with quick_sockets(), LiveSession(small_rig(), tmp_path, rehearse=True) as session:
        finish(session)
        session.view()
        assert next_frame(session).frame.std() > 100
        assert (session.state.simulated, session.rig.bench.lit) == (("camera", "wheel", "light"), True)


@pytest.mark.parametrize(
    "camera",
    [
        pytest.param(VIKY_CAMERA | {"driver": "genicam", "cti": str(VIKY_CAMERA["cti"])}, marks=needs_viky),
        DEMO_CAMERA | {"driver": "micromanager"},
    ],
)
def test_real_camera_drivers_stream_and_then_capture(tmp_path, camera):
    rig = write_rig(tmp_path, camera=camera, wheel={"driver": "manual"}, light=None, metering={"max_exposure_ms": 10})
    with LiveSession(rig, tmp_path) as session:
        finish(session)
        session.set_exposure(5)
        session.view()
        assert next_frame(session).frame.shape == (camera["height"], camera["width"])
        assert session.state.lamp == "uncontrolled"
        session.select_band(1)
        assert next_frame(session).band == "green"
        session.set_correction("none")
        session.capture()
        finish(session)
        assert (session.state.error, session.state.capture.result.cube.shape[0]) == (None, 3)
