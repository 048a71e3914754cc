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
from bandrig.drivers.genicam.controls import Exposure, gain_db, set_gain
from bandrig.drivers.genicam.features import Features
from bandrig.drivers.genicam.pixels import FORMATS, decode, image_bytes
from bandrig.drivers.genicam.producers import ERRORS, connect, installed_producers, reason
from bandrig.drivers.genicam.record import READINGS, THERMOMETERS, SettingsRecord
from bandrig.drivers.genicam.setup import GenICamSettings, configure, set_trigger
from bandrig.drivers.interfaces import Camera, CameraState, Context, Frame
from bandrig.drivers.waiting import pause, wait_until

FETCH_S = 0.05
"""One wait inside harvesters. Its own deadline restarts with every incomplete frame, so ours is kept outside."""

READY_S = 0.5
"""How long a camera may say that it is not ready for a trigger, before one is sent anyway."""

BANDWIDTH = "Check the cable, and lower the data rate with `features` (DeviceLinkThroughputLimit, or GevSCPD on GigE)."

log = logging.getLogger(__name__)


class _Counter(Callback):  # type: ignore[misc]
    count = 0

    def emit(self, context: object = None) -> None:
        self.count += 1


class GenICamCamera(Camera):
    """The stream runs only inside `frames`, because stopping it is the one sure way to be rid of queued frames."""

    Settings = GenICamSettings
    readings = READINGS

    def __init__(self, acquirer: Any, identity: str, settings: GenICamSettings, release: Callable[[], object]) -> None:
        self._acquirer, self._identity, self._settings = acquirer, identity, settings
        self._release: Callable[[], object] | None = release
        self._incomplete = _Counter()
        self._features = features = Features(acquirer.remote_device.node_map, f"genicam camera {identity}")
        acquirer.add_callback(ImageAcquirer.Events.INCOMPLETE_BUFFER, self._incomplete)
        with self._doing("setting it up"):
            self._format, sensor_bits = configure(features, settings)
            self._triggered = set_trigger(features, settings.software_trigger)
            features.offer("AcquisitionStatusSelector", "FrameTriggerWait")
            self._says_when_ready = features.get("AcquisitionStatusSelector") == "FrameTriggerWait"
            self._exposure = Exposure(features)
            self._shape = features.get("Height"), features.get("Width")
            self._record = SettingsRecord(features, self._exposure, settings.features)
        self._bit_depth, self._full_scale = self._format.bits, (1 << self._format.bits) - 1
        self._pattern_is_known = False
        padded = sensor_bits != self._format.bits and (sensor_bits or self._format.bits == 16)
        if padded or self._format.bayer:
            [frame] = self.frames(1)
            if padded:
                self._bit_depth, self._full_scale = find_depth(frame, self._format.bits, sensor_bits)
        self._pattern_is_known = True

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
        with self._doing("reading its settings"):
            recorded = self._record.read()
        return {
            "identity": self._identity,
            "pixel_format": self._format.name,
            "trigger": "software" if self._triggered else "free-running",
        } | recorded

    def state(self) -> CameraState:
        features = self._features
        with self._doing("reading its settings"):
            return CameraState(
                rows=features.get("Height"),
                columns=features.get("Width"),
                bit_depth=self._bit_depth,
                full_scale=self._full_scale,
                exposure_ms=self._exposure.ms(),
                exposure_range_ms=self._exposure.range_ms(),
                gain_db=gain_db(features),
                origin=(features.get("OffsetY", 0), features.get("OffsetX", 0)),
                binning=int(features.number("BinningHorizontal") or 1),
                temperature_c=next((found for name in THERMOMETERS if (found := features.get(name)) is not None), None),
                bayer=self._format.bayer,
            )

    def set_exposure_ms(self, exposure_ms: float) -> float:
        with self._doing("setting the exposure"):
            return self._exposure.set_ms(exposure_ms)

    def set_gain_db(self, gain_db: float) -> None:
        with self._doing("setting the gain"):
            set_gain(self._features, gain_db)

    def frames(self, count: int) -> Generator[Frame, None, None]:
        with self._doing("taking frames"):
            rate_hz = None if self._triggered else self._features.get("AcquisitionFrameRate")
            timeout_s = self._settings.timeout_s + max((self._exposure.ms() or 0) / 1000, 1 / (rate_hz or math.inf))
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

    def _trigger(self) -> None:
        if not self._triggered:
            return
        if self._says_when_ready:
            # A camera that has once let the wait run out is not asked again, since it may never say so.
            self._says_when_ready = wait_until(lambda: self._features.get("AcquisitionStatus", True), READY_S, 0.0005)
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
        if form and self._format.bayer and form.bits == self._format.bits and not self._pattern_is_known:
            # Only the buffer is sure to name the pattern after a flip, or to show that the sensor has none.
            self._format = form
        if form is None or (form.bits, form.bayer) != (self._format.bits, self._format.bayer) or shape != self._shape:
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
