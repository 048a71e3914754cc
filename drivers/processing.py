"""A camera's own processing of its counts, known by the kinds of name that makers give it, and how to switch it off.

GenICam features and Micro-Manager properties go by much the same names, so both drivers use these rules.
"""

import logging
import math
import re
from collections.abc import Sequence

Value = bool | int | float | str

log = logging.getLogger(__name__)

_SPOILING_SWITCHES = (
    r"(exposure|exp|gain|blacklevel|balancewhite|whitebalance|contrast)auto|auto(exposure|gain|blacklevel|whitebalance)"
    r"|(gamma|lut|sharpening|sharpness|noisereduction|denois(e|ing)|contrast|hdr(mode)?|sequencer?)(enabled?|mode)"
    r"|testpattern|testimageselector|convolutionmode|edgefilter|pixelbigendian"
)
_SPOILING_LEVELS = r"gamma|contrast|brightness|(sharpnessenhancement|noisereduction)(abs)?"
_OTHER_SWITCHES = (
    r"(hue|saturation|colortransformation|coloradjustment|processedraw|isp|onboardcolorprocess|multishot"
    r"|multipleroi(rows|columns)|roizone|(acquisition)?framerate(control)?)(enabled?|auto|mode)"
    r"|(flatfield|shading|vignetting)correction(enable|mode)?|lightsource(selector|preset)|colorspace(mode)?|color"
    r"|(pgi|demosaicing|imagecompression|stage|exposuretime|sensorreadout|video|highspeed)mode|chunkmodeactive"
)
_OFF = ("off", "disabled", "false", "no", "0", "none", "linear", "simple", "standard", "normal", "mode0")
_AT_ONE = r"gamma|saturation|balanceratio(abs)?|color(red|green|blue)scale|scaling(horizontal|vertical)(abs)?"
_AT_ZERO = r"digitalshift|colortransformationmatrixfactor|triggerdelay(abs)?"
ZWO_NEUTRAL = 50
"""Of gamma and white balance, on a scale that ends at 99 or 100. Other makers' whole numbers are in unknown units."""


def plain(name: str) -> str:
    """A name without its case, its spaces and its maker's prefix."""
    return re.sub(r"^(bsl|pgr)", "", re.sub(r"[\W_]", "", name).lower())


def is_processing(name: str) -> bool:
    """Whether `neutral` may have a value for it, so that it is worth reading."""
    others = rf"{_OTHER_SWITCHES}|{_AT_ONE}|{_AT_ZERO}|hue|whitebalance(red|blue)|(sensor)?shuttermode"
    return spoils(name) or bool(re.fullmatch(others, plain(name)))


def spoils(name: str) -> bool:
    """Whether it keeps a pixel's counts from being proportional to its light, unless it is neutral."""
    return bool(re.fullmatch(f"{_SPOILING_SWITCHES}|{_SPOILING_LEVELS}", plain(name)))


def neutral(name: str, value: Value, choices: Sequence[str], limits: tuple[float, float] | None) -> Value | None:
    """The value at which this setting leaves the counts alone. None if it has that value, or if none is known."""
    key = plain(name)
    if re.fullmatch("(sensor)?shuttermode", key):
        # After a global reset the rows are exposed for different times.
        even = [each for each in choices if re.fullmatch("(global|rolling)(shutter)?", plain(each))]
        return even[0] if even and "reset" in plain(str(value)) else None
    if re.fullmatch(f"{_SPOILING_SWITCHES}|{_OTHER_SWITCHES}", key):
        off = next((each for word in _OFF for each in choices if plain(each) == word), None)
        if off is None and plain(str(value)) in ("on", "once", "continuous"):
            off = "Off"
        return False if value is True else None if off == value else off
    if limits is None or isinstance(value, bool | str):
        return None
    level = _neutral_level(name, *limits, whole=isinstance(value, int))
    return None if level is None or math.isclose(value, level, abs_tol=0.01) else level


def _neutral_level(name: str, low: float, high: float, whole: bool) -> float | None:
    key = plain(name)
    if re.fullmatch("gamma|whitebalance(red|blue)", key) and whole:
        return ZWO_NEUTRAL if high in (99, 100) else None
    if re.fullmatch("(sharpnessenhancement|noisereduction)(abs)?", key):
        return max(low, 1) if name.startswith("BslSharp") else low
    if key in ("contrast", "brightness", "hue"):
        return 0 if low < 0 < high else None
    if key == "saturation" and high > 10:
        return None
    level = 1 if re.fullmatch(_AT_ONE, key) else 0 if re.fullmatch(_AT_ZERO, key) else None
    return level if level is not None and low <= level <= high else None


def is_switched_off(level: str, values: dict[str, Value]) -> bool:
    """Whether a level such as Gamma has a switch of its own among these settings, which is off."""
    return any(
        re.fullmatch(f"{plain(level)}enabled?", plain(name)) and plain(str(value)) in _OFF
        for name, value in values.items()
    )


def warn_of_unknown_gamma(device: str, values: dict[str, Value]) -> None:
    """For a camera that has been made as neutral as it can be."""
    gamma = values.get("Gamma")
    if (
        isinstance(gamma, int | float)
        and round(gamma, 1) not in (1, ZWO_NEUTRAL)
        and not is_switched_off("Gamma", values)
    ):
        log.warning("%s gives Gamma in its maker's own units. Check that %g is neutral.", device, gamma)
