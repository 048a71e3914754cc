"""What every driver promises, as tests that its writer can run on it.

Subclass the contract of its kind in a test file, under a name that starts with `Test`, and pytest runs it. The tests
work the real device: wheels turn, drives move and lights come on.
"""

import math
from collections.abc import Callable, Iterator, Mapping
from contextlib import closing, contextmanager
from typing import Any, Generic, TypeVar

import numpy as np

from bandrig.drivers.errors import SettingError
from bandrig.drivers.interfaces import Axis, Camera, Context, Device, FilterWheel, LightSource
from bandrig.drivers.operator import TerminalOperator

Driver = TypeVar("Driver", bound=Device)


class DeviceContract(Generic[Driver]):
    """
    Attributes:
        driver: The class under test.
        settings: Its keys, as a rig file would give them.
        name: The device's name in a rig file, from which a drive may take its axis.
    """

    driver: type[Driver]
    settings: Mapping[str, Any] = {}
    name = ""

    @contextmanager
    def opened(self) -> Iterator[Driver]:
        """The device, as a rig would open and close it. Override this to start an emulator first."""
        with (
            closing(Context(TerminalOperator(), name=self.name)) as context,
            closing(self.driver.open(self.driver.Settings(**self.settings), context)) as device,
        ):
            yield device

    def test_it_describes_itself_in_text_and_may_be_closed_twice(self) -> None:
        with self.opened() as device:
            described = device.describe()
            assert described.get("identity"), "`describe` gives no `identity`"
            assert all(isinstance(value, str) for value in described.values()), "`describe` gives more than text"
            device.close()
            device.close()


@contextmanager
def _same_settings(device: Device) -> Iterator[None]:
    def settings() -> set[tuple[str, str]]:
        return {(key, value) for key, value in device.describe().items() if key not in device.readings}

    before = settings()
    yield
    changed = sorted({key for key, _ in before ^ settings()})
    assert not changed, f"{', '.join(changed)} changed in use, which would stop a capture: list it in `readings`"


def _require_refused(call: Callable[..., object], *arguments: object) -> None:
    try:
        call(*arguments)
    except SettingError:
        return
    raise AssertionError(f"`{call.__name__}` took {arguments} without raising SettingError")


class CameraContract(DeviceContract[Camera]):
    """For a `Camera`."""

    def test_it_gives_whole_frames_that_the_caller_owns(self) -> None:
        with self.opened() as camera, _same_settings(camera):
            state = camera.state()
            pairs = [(frame, frame.copy()) for frame in camera.frames(7)]
        assert len(pairs) == 7, f"{len(pairs)} frames came of 7"
        assert state.full_scale.bit_count() == state.bit_depth, "`full_scale` does not have `bit_depth` bits"
        for frame, copy in pairs:
            assert frame.shape == (state.rows, state.columns), f"a frame's shape is {frame.shape}, unlike the state's"
            assert frame.dtype in (np.uint8, np.uint16), f"a frame holds {frame.dtype}"
            assert 0 < frame.max() <= state.full_scale, f"a frame's highest count is {frame.max()}"
            assert frame.flags.writeable and np.array_equal(frame, copy), "a frame is still the driver's: copy it"
        assert not np.shares_memory(pairs[0][0], pairs[1][0]), "two frames share their memory: copy each"

    def test_it_is_ready_again_after_an_abandoned_series(self) -> None:
        with self.opened() as camera:
            with closing(camera.frames(1000)) as frames:
                next(frames)
            assert len(list(camera.frames(2))) == 2, "the next series is not of the length asked for"

    def test_it_sets_the_nearest_exposure_or_refuses(self) -> None:
        with self.opened() as camera, _same_settings(camera):
            if (limits := camera.state().exposure_range_ms) is None:
                _require_refused(camera.set_exposure_ms, 5)
                return
            usual = float(np.clip(5, *limits))
            for asked, nearest in ((1e-9, limits[0]), (1e12, limits[1]), (np.float32(usual), usual)):
                found = camera.set_exposure_ms(asked)  # type: ignore[arg-type]
                assert found == camera.state().exposure_ms, "the exposure returned is not the state's"
                assert math.isclose(found, nearest, rel_tol=0.01, abs_tol=0.05), f"{asked} ms gave {found} ms"


class WheelContract(DeviceContract[FilterWheel]):
    """For a `FilterWheel`."""

    def truth(self, wheel: FilterWheel) -> float | None:
        """Where it really stands. Override this to ask an emulator or a sensor, and not the driver itself."""
        return wheel.position()

    def test_it_is_where_it_says(self) -> None:
        with self.opened() as wheel, _same_settings(wheel):
            low, high = wheel.limits
            for position in (high, min(low + (100.25 if wheel.tunable else 2), high), low, low, high):
                wheel.move(position)
                found = self.truth(wheel), wheel.position()
                assert found == (position, position), f"sent to {position}, it is at {found[0]} and says {found[1]}"

    def test_it_refuses_what_it_lacks_without_moving(self) -> None:
        with self.opened() as wheel:
            low, high = wheel.limits
            wheel.move(low + 1)
            for position in (low - 1, high + 1, math.nan, *[low + 0.5] * (not wheel.tunable)):
                _require_refused(wheel.move, position)
            assert self.truth(wheel) == low + 1, "a refused move moved it"


class AxisContract(DeviceContract[Axis]):
    """For an `Axis`. It moves by `step_um` to either side of where it stands, and comes back."""

    name = "focus"
    step_um = 100.0
    tolerance_um = 2.0

    def truth(self, axis: Axis) -> float | None:
        """Where it really stands, from any zero. Override this to ask an emulator or a gauge."""
        return axis.position()

    def _require_at(self, axis: Axis, start_um: float | None, step_um: float) -> None:
        found_um = self.truth(axis)
        assert found_um is not None and start_um is not None, "it cannot say where it is: override `truth`"
        moved_um = found_um - start_um
        assert abs(moved_um - step_um) <= self.tolerance_um, f"it moved by {moved_um:g} µm, and not by {step_um:g}"

    def test_it_is_at_rest_where_it_says(self) -> None:
        with self.opened() as axis, _same_settings(axis):
            said_um, start_um = axis.position() or 0.0, self.truth(axis)
            for step_um in (self.step_um, -self.step_um, -self.step_um, 0.0):
                axis.move(said_um + step_um)
                self._require_at(axis, start_um, step_um)
                found_um = axis.position()
                assert found_um is None or abs(found_um - said_um - step_um) <= self.tolerance_um, f"it says {found_um}"

    def test_it_refuses_what_it_cannot_reach_and_may_be_stopped_at_rest(self) -> None:
        with self.opened() as axis:
            start_um, (low, high) = self.truth(axis), axis.limits
            # `check` comes first, so that a faulty one is found before anything is sent beyond the limits.
            for call in (axis.check, axis.move):
                for position_um in (math.nan, *filter(math.isfinite, (low - 1, high + 1))):
                    _require_refused(call, position_um)
            axis.stop()
            self._require_at(axis, start_um, 0.0)


class LightContract(DeviceContract[LightSource]):
    """For a `LightSource`. `channel` is the one to light, where it needs one."""

    channel: str | None = None

    def truth(self, light: LightSource) -> bool:
        """Whether it really shines. Override this to ask an emulator or a photodiode, and not the driver itself."""
        return light.is_on()

    def test_it_starts_dark_and_is_what_it_says(self) -> None:
        with self.opened() as light, _same_settings(light):
            assert not self.truth(light), "it is lit once open"
            for lit in (False, True, True, False, False, True, False):
                light.on(self.channel) if lit else light.off()
                found = self.truth(light), light.is_on()
                assert found == (lit, lit), (
                    f"after `{'on' if lit else 'off'}`, lit is {found[0]} and it says {found[1]}"
                )

    def test_it_refuses_a_level_it_lacks_without_lighting(self) -> None:
        with self.opened() as light:
            for level_percent in (0, 101):
                _require_refused(light.on, self.channel, level_percent)
            assert not self.truth(light), "a refused level lit it"

    def test_closing_darkens_it(self) -> None:
        with self.opened() as light:
            light.on(self.channel)
            light.close()
            assert not self.truth(light), "it is still lit after `close`"
