"""The GenICam camera: its state, its exposure, and frames that are whole and fresh."""

import contextlib
import logging
import math
import time
from collections.abc import Callable, Generator, Iterator
from typing import Any, Self

import numpy as np
from harvesters.core import Callback, ImageAcquirer

from bandrig.drivers.depth import find_depth
from bandrig.drivers.errors import DeviceError, SettingError
from bandrig.drivers.genicam.features import Features
from bandrig.drivers.genicam.pixels import FORMATS, decode, image_bytes
from bandrig.drivers.genicam.producers import ERRORS, connect, installed_producers, reason
from bandrig.drivers.genicam.setup import BLACK_LEVELS, GenICamSettings, configure, set_trigger
from bandrig.drivers.interfaces import Camera, CameraState, Context, Frame
from bandrig.drivers.waiting import pause

FETCH_S = 0.05
"""One wait inside harvesters. Its own deadline restarts with every incomplete frame, so ours is kept outside."""

BANDWIDTH = "Check the cable, and lower the data rate with `features` (DeviceLinkThroughputLimit, or GevSCPD on GigE)."

log = logging.getLogger(__name__)


class _Counter(Callback):  # type: ignore[misc]
    count = 0

    def emit(self, context: object = None) -> None:
        self.count += 1


class GenICamCamera(Camera):
    """The stream runs only inside `frames`, because stopping it is the one sure way to be rid of queued frames."""

    Settings = GenICamSettings

    def __init__(self, acquirer: Any, identity: str, settings: GenICamSettings, release: Callable[[], object]) -> None:
        self._acquirer, self._identity, self._settings = acquirer, identity, settings
        self._release: Callable[[], object] | None = release
        self._incomplete = _Counter()
        self._features = features = Features(acquirer.remote_device.node_map, f"genicam camera {identity}")
        acquirer.add_callback(ImageAcquirer.Events.INCOMPLETE_BUFFER, self._incomplete)
        with self._doing("setting it up"):
            self._format, sensor_bits = configure(features, settings)
            self._triggered = set_trigger(features, settings.software_trigger)
            self._exposure = features.first("ExposureTime", "ExposureTimeAbs", "ExposureTimeRaw")
            self._shape = features.get("Height"), features.get("Width")
        self._bit_depth, self._full_scale = self._format.bits, (1 << self._format.bits) - 1
        if sensor_bits != self._format.bits and (sensor_bits or self._format.bits == 16):
            [frame] = self.frames(1)
            self._bit_depth, self._full_scale = find_depth(frame, self._format.bits, sensor_bits)

    @classmethod
    def open(cls, settings: GenICamSettings, context: Context) -> Self:
        producers = [context.folder / settings.cti.expanduser()] if settings.cti else installed_producers()
        xml = settings.xml and context.folder / settings.xml.expanduser()
        if xml and not xml.is_file():
            raise SettingError(f"genicam: the description file {xml} does not exist. Correct `xml`.")
        with contextlib.ExitStack() as stack:
            acquirer, info = stack.enter_context(connect(producers, settings.serial, xml))
            camera = cls(acquirer, str(info), settings, stack.close)
            camera._release = stack.pop_all().close
        return camera

    def describe(self) -> dict[str, str]:
        names = ("DeviceFirmwareVersion", "Gain", "GainAbs", "GainRaw", *BLACK_LEVELS, *self._settings.features)
        with self._doing("reading its settings"):
            values = {name: self._features.get(name) for name in names}
        return {
            "identity": self._identity,
            "pixel_format": self._format.name,
            "trigger": "software" if self._triggered else "free-running",
        } | {name: str(value) for name, value in values.items() if value is not None}

    def state(self) -> CameraState:
        features = self._features
        with self._doing("reading its settings"):
            return CameraState(
                rows=features.get("Height"),
                columns=features.get("Width"),
                bit_depth=self._bit_depth,
                full_scale=self._full_scale,
                exposure_ms=self._exposure_ms(),
                exposure_range_ms=self._exposure_range_ms(),
                gain_db=features.get("Gain", features.get("GainAbs")),
                origin=(features.get("OffsetY", 0), features.get("OffsetX", 0)),
                binning=features.get("BinningHorizontal", 1),
                temperature_c=features.get("DeviceTemperature", features.get("TemperatureAbs")),
            )

    def set_exposure_ms(self, exposure_ms: float) -> float:
        features, name = self._features, self._exposure
        with self._doing("setting the exposure"):
            if name is None or self._exposure_range_ms() is None:
                raise SettingError(f"{features.device} has no exposure control. Remove `exposure_ms` from the bands.")
            unit_ms = self._exposure_unit_ms()
            before, wanted = features.get(name), features.nearest(name, exposure_ms / unit_ms)
            found = features.write(name, wanted)
        # Cameras round to their line time, but by no more than this.
        if found == before and not math.isclose(found * unit_ms, wanted * unit_ms, rel_tol=0.05, abs_tol=0.2):
            raise DeviceError(
                f"{features.device}: {name} was set to {wanted:g} but stays at {found:g}. Load the camera's default "
                "settings in the maker's viewer, or switch it off and on again."
            )
        return float(found * unit_ms)

    def frames(self, count: int) -> Generator[Frame, None, None]:
        with self._doing("taking frames"):
            rate_hz = None if self._triggered else self._features.get("AcquisitionFrameRate")
            timeout_s = self._settings.timeout_s + max((self._exposure_ms() or 0) / 1000, 1 / (rate_hz or math.inf))
            try:
                self._acquirer.stop()
                self._acquirer.start()
                if not self._triggered:
                    # A free-running sensor may have begun its first exposure before it was asked.
                    self._next_frame(timeout_s)
                self._trigger()
                for remaining in reversed(range(count)):
                    frame = self._next_frame(timeout_s)
                    if remaining:
                        self._trigger()
                    yield frame
            finally:
                self._stop()

    def close(self) -> None:
        release, self._release = self._release, None
        if release:
            try:
                with contextlib.suppress(*ERRORS):
                    self._acquirer.stop()
                # Left waiting for a trigger, the camera would seem dead in other programs.
                with contextlib.suppress(DeviceError, *ERRORS):
                    set_trigger(self._features, software=False)
            finally:
                self._features.release()
                release()

    @contextlib.contextmanager
    def _doing(self, task: str) -> Iterator[None]:
        try:
            yield
        except ERRORS as error:
            raise DeviceError(
                f"{self._features.device}: {task} failed ({reason(error)}). Check its cable and power."
            ) from error

    def _exposure_unit_ms(self) -> float:
        raw = self._exposure == "ExposureTimeRaw"
        return float(self._features.get("ExposureTimeBaseAbs", 1.0) if raw else 1.0) / 1000

    def _exposure_ms(self) -> float | None:
        return self._features.get(self._exposure) * self._exposure_unit_ms() if self._exposure else None

    def _exposure_range_ms(self) -> tuple[float, float] | None:
        if not (self._exposure and self._features.writable(self._exposure)):
            return None
        node, unit_ms = self._features.node(self._exposure), self._exposure_unit_ms()
        return node.min * unit_ms, node.max * unit_ms

    def _trigger(self) -> None:
        if self._triggered:
            self._features.node("TriggerSoftware").execute()

    def _stop(self) -> None:
        try:
            if self._release:
                self._acquirer.stop()
        except ERRORS as error:
            # Raising here would hide why the stream ended. A camera that is really gone fails the next call.
            log.warning("%s did not stop cleanly (%s).", self._features.device, reason(error))

    def _next_frame(self, timeout_s: float) -> Frame:
        if not self._release:
            raise DeviceError(
                f"{self._features.device}: a frame was asked for after it was closed. Open the rig again."
            )
        start_s, first_lost = time.monotonic(), self._incomplete.count
        # A camera that is not ready drops a trigger without a word, so one more is sent before the deadline.
        retrigger_s = start_s + timeout_s - self._settings.timeout_s / 2
        deadline_s = start_s + timeout_s + (timeout_s - self._settings.timeout_s)
        overdue = False
        while not overdue:
            pause(0)
            overdue, lost = time.monotonic() > deadline_s, self._incomplete.count
            frame = self._fetch()
            if frame is not None:
                return frame
            if self._incomplete.count > lost:
                self._trigger()
            elif time.monotonic() > retrigger_s:
                self._trigger()
                retrigger_s = math.inf
        if lost := self._incomplete.count - first_lost:
            problem, remedy = f"only {lost} incomplete frames came", BANDWIDTH
        else:
            problem, remedy = "no frame came", "Check its cable and any firewall, or raise `timeout_s`."
            remedy += " Or try `software_trigger: false`." * self._triggered
        command = "TriggerSoftware" if self._triggered else "AcquisitionStart"
        raise DeviceError(f"{self._features.device}: {problem} in {deadline_s - start_s:.3g} s of {command}. {remedy}")

    def _fetch(self) -> Frame | None:
        fetched = self._acquirer.try_fetch(timeout=FETCH_S, is_raw=True)
        buffers = fetched if isinstance(fetched, list) else [fetched]
        try:
            return None if buffers[0] is None else self._read(buffers[0])
        finally:
            # Before anything can stop the stream: queueing a buffer after that crashes the process.
            for buffer in filter(None, buffers):
                buffer.parent.queue_buffer(buffer)

    def _read(self, buffer: Any) -> Frame | None:
        """A copy of the buffer's image, or None if part of it is missing."""
        rows, columns = self._shape
        code = _told(buffer, "pixel_format", self._format.code)
        form = next((each for each in FORMATS if each.code == code), None)
        shape = _told(buffer, "height", rows), _told(buffer, "width", columns)
        if form is None or form.bits != self._format.bits or shape != self._shape:
            raise DeviceError(
                f"{self._features.device}: it was set to {columns} × {rows} in {self._format.name}, but sends "
                f"{shape[1]} × {shape[0]} in {form.name if form else f'format {code:#010x}'}. Choose another "
                "`pixel_format` or region, or update its producer."
            )
        offset, padding = _told(buffer, "image_offset", 0), _told(buffer, "padding_x", 0)
        data = np.frombuffer(buffer.raw_buffer, np.uint8)
        filled = min(len(data), _told(buffer, "size_filled", len(data)))
        whole = _told(buffer, "delivered_image_height", rows) >= rows
        if not whole or filled < offset + image_bytes(form, rows, columns, padding):
            self._incomplete.emit()
            return None
        return decode(data[offset:], form, rows, columns, padding)


def _told(buffer: Any, name: str, default: int) -> int:
    """What a buffer says of itself. Producers need not say, and then raise or give 0."""
    try:
        return int(getattr(buffer, name)) or default
    except ERRORS:
        return default
