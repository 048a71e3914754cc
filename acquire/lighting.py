"""The light as a run uses it: on only for as long as it must be, and timed."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager

from bandrig.acquire.rig.spec import Band
from bandrig.drivers.clock import Clock
from bandrig.drivers.errors import DeviceError
from bandrig.drivers.interfaces import LightSource
from bandrig.drivers.interrupts import uninterrupted

log = logging.getLogger(__name__)

STILL_ON = "THE LIGHT MAY STILL BE ON. Switch it off by hand, or take the object out of it, now."


class Lighting:
    """Wraps a rig's light, which may be manual or absent."""

    def __init__(self, light: LightSource | None, clock: Clock) -> None:
        self._light, self._clock = light, clock
        self._earlier_s, self._said_still_on = 0.0, False
        self._since_s = None if light else clock.now_s()

    @property
    def automatic(self) -> bool:
        """Whether the light can be switched without the operator."""
        return self._light is not None and not self._light.manual

    @property
    def is_lit(self) -> bool:
        """Whether light may be on the stage. A rig with no light of its own is always lit."""
        return self._since_s is not None

    @property
    def lit_s(self) -> float:
        """For how long the stage has been lit since the rig was opened."""
        since_s = self._since_s
        return self._earlier_s + (0.0 if since_s is None else self._clock.now_s() - since_s)

    def on(self, band: Band) -> None:
        """Light the stage for a band."""
        if self._since_s is None:
            self._since_s = self._clock.now_s()
        if self._light:
            self._light.on(band.channel, band.level_percent)

    def off(self) -> None:
        """Darken the stage, through the operator if the lamp is manual."""
        if self._light:
            self._light.off()
            self._earlier_s, self._since_s, self._said_still_on = self.lit_s, None, False

    def make_safe(self) -> None:
        """Darken an automatic light whatever came before, and say loudly if that cannot be confirmed."""
        if not self.automatic:
            return
        with uninterrupted():
            try:
                self.off()
            except Exception as error:
                if not self._said_still_on:
                    log.critical("%s", STILL_ON)
                self._said_still_on = True
                raise DeviceError(f"{error}\n{STILL_ON}") from error

    @contextmanager
    def lit(self, band: Band) -> Iterator[None]:
        """Light the stage for the block. A manual lamp stays on after it, to spare the operator."""
        with self.dark_afterwards():
            self.on(band)
            yield

    @contextmanager
    def dark_afterwards(self) -> Iterator[None]:
        """However the block ends, take the light off. A failure to do so does not hide what ended the block."""
        try:
            yield
        except BaseException as error:
            try:
                if self.is_lit:
                    self.make_safe()
            except DeviceError as failure:
                if STILL_ON not in "".join([str(error), *getattr(error, "__notes__", ())]):
                    error.add_note(str(failure))
            raise
        if self.is_lit:
            self.make_safe()
