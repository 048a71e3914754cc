"""Any camera that Micro-Manager drives, which is how scientific CCDs come in."""

import contextlib
import re
from collections.abc import Generator
from typing import Self

from pydantic import Field

from bandrig.drivers.bayer import pattern_in, require_whole_cells
from bandrig.drivers.depth import find_depth
from bandrig.drivers.errors import SettingError
from bandrig.drivers.interfaces import Bayer, Camera, CameraState, Context, Frame
from bandrig.drivers.micromanager.core import Handle, MicroManagerSettings, open_device, set_properties
from bandrig.drivers.micromanager.known_state import choose_raw_format, neutralise, require_linear
from bandrig.drivers.micromanager.threads import ERRORS
from bandrig.drivers.probing import PACE, followers
from bandrig.drivers.waiting import wait_until

EXPOSURE_RANGE_MS = (0.01, 60_000.0)
"""For adapters that state no limit. What they really set is read back."""

POLL_S = 0.0005


class MicroManagerCameraSettings(MicroManagerSettings):
    """
    Attributes:
        width: Of the region, in binned pixels. By default, all that is right of `offset_x`.
        bit_depth: Set where the adapter has a BitDepth property. Elsewhere it says what the sensor has.
    """

    width: int | None = Field(default=None, gt=0)
    height: int | None = Field(default=None, gt=0)
    offset_x: int = Field(default=0, ge=0)
    offset_y: int = Field(default=0, ge=0)
    binning: int | None = Field(default=None, ge=1)
    bit_depth: int | None = Field(default=None, ge=8, le=16)


class MicroManagerCamera(Camera):
    """Each call of `frames` is one sequence acquisition, whose start empties the core's buffer."""

    Settings = MicroManagerCameraSettings

    def __init__(self, device: Handle, settings: MicroManagerCameraSettings) -> None:
        self._device, self._settings = device, settings
        with device.calling("setting it up") as core:
            core.setCameraDevice(device.label)
            neutralise(device)
            choose_raw_format(device, settings.bit_depth)
            set_properties(device)
            require_linear(device)
            self._set_binning()
            if settings.bit_depth and self._allowed("BitDepth"):
                names = [each for each in self._allowed("BitDepth") if _leading_number(each) == settings.bit_depth]
                device.set("BitDepth", names[0] if names else str(settings.bit_depth), "bit_depth")
            if core.getNumberOfComponents() > 1 or core.getNumberOfCameraChannels() > 1 or core.getBytesPerPixel() > 2:
                raise SettingError(
                    f"{device.name} gives colour, floating-point or several images. Choose a monochrome PixelType of 8 "
                    "or 16 bits under `properties`, or a raw one on a colour camera."
                )
            self._set_region()
            self._bayer = self._find_pattern()
            self._thermometer = self._find_thermometer()
            bits = core.getImageBitDepth()
            core.initializeCircularBuffer()
        if (settings.bit_depth or 0) > bits:
            raise SettingError(f"{device.name} gives {bits} bits, not {settings.bit_depth}. Correct `bit_depth`.")
        self._watched = ["CameraName", "CameraID", *(name for name in device.settable() if not PACE.search(name))]
        self._following: set[str] = set()
        self._bit_depth, self._full_scale = bits, (1 << bits) - 1
        if settings.bit_depth != bits and (settings.bit_depth or bits == 16):
            [frame] = self.frames(1)
            self._bit_depth, self._full_scale = find_depth(frame, bits, settings.bit_depth)
        state = self.state()
        self._following = followers(self.describe, state.exposure_ms, state.exposure_range_ms, self.set_exposure_ms)
        if state.bayer:
            top, left = state.origin
            region = {"width": state.columns, "height": state.rows, "offset_x": left, "offset_y": top}
            require_whole_cells(device.name, state.binning, **region)

    @classmethod
    def open(cls, settings: MicroManagerCameraSettings, context: Context) -> Self:
        return cls(open_device(settings, context, "Camera"), settings)

    def describe(self) -> dict[str, str]:
        return {key: text for key, text in self._device.describe(*self._watched).items() if key not in self._following}

    def state(self) -> CameraState:
        label = self._device.label
        with self._device.calling("reading its settings") as core:
            left, top, _, _ = core.getROI()
            binning = core.getProperty(label, "Binning") if core.hasProperty(label, "Binning") else "1"
            return CameraState(
                rows=core.getImageHeight(),
                columns=core.getImageWidth(),
                bit_depth=self._bit_depth,
                full_scale=self._full_scale,
                exposure_ms=core.getExposure(),
                exposure_range_ms=self._exposure_range_ms(),
                origin=(top, left),
                binning=int(_leading_number(binning) or 1),
                temperature_c=_leading_number(core.getProperty(label, self._thermometer))
                if self._thermometer
                else None,
                bayer=self._bayer,
            )

    def set_exposure_ms(self, exposure_ms: float) -> float:
        with self._device.calling("setExposure") as core:
            low, high = self._exposure_range_ms()
            core.setExposure(float(min(max(exposure_ms, low), high)))
            self._device.wait("setExposure")
            return float(core.getExposure())

    def frames(self, count: int) -> Generator[Frame, None, None]:
        device, command = self._device, "startSequenceAcquisition"
        with device.calling(command) as core:
            timeout_s = self._settings.timeout_s + core.getExposure() / 1000
            try:
                self._start(count)
                for remaining in range(count, 0, -1):
                    if core.isBufferOverflowed() and not core.getRemainingImageCount():
                        # The caller was slower than the camera. The frames still to come are no less fresh.
                        self._start(remaining)
                    if not wait_until(core.getRemainingImageCount, timeout_s, POLL_S):
                        remedy = "Check its cable and that its trigger is internal, or raise `timeout_s`."
                        raise device.error(command, f"gave no frame within {timeout_s:.3g} s", remedy)
                    yield core.popNextImage()
            finally:
                self.close()

    def close(self) -> None:
        # A failure here would hide why the sequence ended. A camera that is really gone fails the next call.
        with contextlib.suppress(*ERRORS):
            if self._device.core.isSequenceRunning():
                self._device.core.stopSequenceAcquisition()

    def _start(self, count: int) -> None:
        self.close()
        self._device.core.clearCircularBuffer()
        self._device.core.startSequenceAcquisition(count, 0.0, True)

    def _allowed(self, name: str) -> tuple[str, ...]:
        core, label = self._device.core, self._device.label
        settable = core.hasProperty(label, name) and not core.isPropertyReadOnly(label, name)
        return tuple(core.getAllowedPropertyValues(label, name)) if settable else ()

    def _set_binning(self) -> None:
        if (binning := self._settings.binning) is not None:
            square = f"{binning}x{binning}"
            self._device.set("Binning", square if square in self._allowed("Binning") else str(binning), "binning")

    def _set_region(self) -> None:
        core, settings = self._device.core, self._settings
        core.clearROI()
        columns, rows = core.getImageWidth(), core.getImageHeight()
        left, top = settings.offset_x, settings.offset_y
        region = (left, top, settings.width or columns - left, settings.height or rows - top)
        if region == (0, 0, columns, rows):
            return
        fits = 0 < region[2] <= columns - left and 0 < region[3] <= rows - top
        if fits:
            core.setROI(*region)
        if not fits or tuple(core.getROI()) != region:
            nearest = "{2} × {3} at ({0}, {1})".format(*core.getROI())
            raise SettingError(
                f"{self._device.name} cannot take {region[2]} × {region[3]} pixels at ({left}, {top}), and offers "
                f"{nearest}. Correct `width`, `height`, `offset_x` or `offset_y`."
            )

    def _exposure_range_ms(self) -> tuple[float, float]:
        core, label = self._device.core, self._device.label
        if not (core.hasProperty(label, "Exposure") and core.hasPropertyLimits(label, "Exposure")):
            return EXPOSURE_RANGE_MS
        low, high = core.getPropertyLowerLimit(label, "Exposure"), core.getPropertyUpperLimit(label, "Exposure")
        return low or EXPOSURE_RANGE_MS[0], high

    def _find_pattern(self) -> Bayer | None:
        """From the name of its format or of its sensor's filter. Many adapters give neither, and the rig file must."""
        core, label = self._device.core, self._device.label
        names = [
            name
            for kind in ("pixel ?(format|type)", "sensor cfa$|colou?r ?filter")
            for name in self._device.readable()
            if re.search(kind, name, re.IGNORECASE)
        ]
        values = [core.getProperty(label, name) for name in names]
        if any(value.startswith("Mono") for value in values):
            return None
        return next(filter(None, map(pattern_in, values)), None)

    def _find_thermometer(self) -> str | None:
        """Adapters name it as they like. A read-only one comes first, since the other may be the cooler's target."""
        core, label = self._device.core, self._device.label
        names = [
            name
            for name in core.getDevicePropertyNames(label)
            if re.search("temperature", name, re.IGNORECASE)
            and not re.search("set|target|status|min|max|range|tolerance", name, re.IGNORECASE)
            and _leading_number(core.getProperty(label, name)) is not None
        ]
        return min(names, key=lambda name: not core.isPropertyReadOnly(label, name), default=None)


def _leading_number(text: str) -> float | None:
    """Properties are text, such as `2x2`, `12bit` or `-20.5`."""
    number = re.match(r"\s*-?\d+(\.\d*)?", text)
    return float(number[0]) if number else None
