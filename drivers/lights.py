"""What the lights that a computer switches have in common."""

from abc import abstractmethod

from bandrig.drivers.errors import SettingError
from bandrig.drivers.interfaces import LightSource

STILL_ON = "THE LIGHT MAY STILL BE ON. Switch it off by hand, or take the object out of it, now."


class SwitchedLight(LightSource):
    """A light that checks before it lights, and that is darkened by `close` if nobody has tried to already."""

    _may_be_lit = False

    @abstractmethod
    def _light(self, channel: str | None, level_percent: float | None) -> None:
        """Light a checked channel and level, and read that back."""

    @abstractmethod
    def _darken(self) -> None:
        """Darken every channel, and read that back."""

    def on(self, channel: str | None = None, level_percent: float | None = None) -> None:
        self.check(channel, level_percent)
        self._may_be_lit = True
        self._light(channel, level_percent)

    def off(self) -> None:
        try:
            self._darken()
        except Exception:
            # The caller now knows, and a second try in `close` would only double the wait. Ctrl-C is not caught here,
            # so an interrupted `off` is tried again.
            self._may_be_lit = False
            raise
        self._may_be_lit = False

    def close(self) -> None:
        if self._may_be_lit:
            self.off()


def check_no_channel(device: str, channel: str | None) -> None:
    """For a light with one output."""
    if channel is not None:
        raise SettingError(f"{device} has one output, and no channel {channel!r}. Remove the band's `channel`.")


def check_level(device: str, level_percent: float | None, step_percent: float) -> None:
    """Refuse a level that the light would have to round. A step of 100 is a plain shutter."""
    if level_percent is None:
        return
    steps = level_percent / step_percent
    if 0 < level_percent <= 100 and abs(steps - round(steps)) < 1e-6:
        return
    if step_percent == 100:
        raise SettingError(f"{device} is a shutter and cannot dim to {level_percent:g}%. Remove `level_percent`.")
    raise SettingError(
        f"{device} has levels up to 100% in steps of {step_percent:g}, and not {level_percent:g}%. "
        "Correct `level_percent`."
    )
