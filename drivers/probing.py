"""Finding which of a camera's settings follow its exposure, and so cannot be expected to stay the same."""

import contextlib
import re
from collections.abc import Callable

from bandrig.drivers.errors import DeviceError

PACE = re.compile(
    r"^(?!.*(auto|mode|enabled?)$).*(exposure|(frame|line) ?(rate|period|time)|interval|fps)", re.IGNORECASE
)
"""The names of the exposure itself and of the timings that go with it."""

SHORT_MS, LONG_MS = 1.0, 300.0


def followers(
    read: Callable[[], dict[str, str]],
    exposure_ms: float | None,
    range_ms: tuple[float, float] | None,
    set_exposure_ms: Callable[[float], object],
) -> set[str]:
    """The keys of `read` that differ between a short exposure and a long one. The exposure is then put back."""
    if exposure_ms is None or range_ms is None:
        return set()

    def expose(probe_ms: float) -> None:
        # A camera that will not take an exposure says so when a shot needs one.
        with contextlib.suppress(DeviceError):
            set_exposure_ms(probe_ms)

    expose(SHORT_MS)
    short = read()
    expose(LONG_MS)
    long = read()
    expose(exposure_ms)
    return {key for key in short | long if short.get(key) != long.get(key)}
