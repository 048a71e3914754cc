"""A live session's rig, which may be lost and opened again while the object and its lit time stay."""

import time
from collections.abc import Mapping
from contextlib import ExitStack

from bandrig.acquire.engine.engine import Engine
from bandrig.acquire.engine.opening import open_rig
from bandrig.acquire.live.prompts import Prompts
from bandrig.acquire.live.state import Board, Lamp
from bandrig.acquire.live.timing import Pace
from bandrig.drivers.clock import Clock
from bandrig.drivers.errors import Cancelled, DeviceError
from bandrig.drivers.interfaces import Device, LightSource


class Station:
    """Only the device thread uses it, but for `publish`."""

    def __init__(self, board: Board, rehearse: bool) -> None:
        self.board, self._rehearse = board, rehearse
        self.prompts = Prompts(board, self.pass_time)
        self.pace = Pace(Clock())
        self.opened: Engine | None = None
        self._devices = ExitStack()
        self._stage_unsure = False
        self._lit_elsewhere_s: dict[str, float] = {}
        self._published_s = 0.0
        self._left_lit_at_s: dict[str, float] = {}

    @property
    def rig(self) -> Engine:
        """The open rig."""
        if self.opened is None:
            raise DeviceError("The rig is not connected. Check its cables and power, and reconnect.")
        return self.opened

    def connect(self) -> None:
        """Open the devices of the board's rig file."""
        opening = open_rig(self.board.state.rig, operator=self.prompts, rehearse=self._rehearse, on_open=self._opened)
        rig = self._devices.enter_context(opening)
        rig.watch = self._watch
        rig.shown_unsure = self._stage_unsure
        self._stop_counting()
        self.opened, self.pace = rig, Pace(rig.clock)
        self.board.update(rig=rig.file, camera=rig.camera_state(), simulated=rig.simulated)
        self.publish()

    def disconnect(self) -> None:
        """Darken and close the devices. It raises if the light cannot be confirmed off, but closes them even so."""
        rig = self.opened
        try:
            self._devices.close()
        finally:
            if rig:
                with self.board.lock:
                    self._lit_elsewhere_s, self.opened = self.lit_by_light_s, None
                    self._left_lit_at_s = dict.fromkeys(
                        rig.lighting.lit if rig.shown == "object" else (), time.monotonic()
                    )
                    self.board.update(camera=None, lamp="off" if self._lamp(rig) == "off" else "unsure")

    @property
    def lit_by_light_s(self) -> dict[str, float]:
        """The present object's lit time under each light. One that could not be confirmed off counts as on."""
        since_s = {name: time.monotonic() - at_s for name, at_s in self._left_lit_at_s.items()}
        more_s = self.opened.lighting.object_s if self.opened else since_s
        return {
            name: self._lit_elsewhere_s.get(name, 0.0) + more_s.get(name, 0.0)
            for name in {**self._lit_elsewhere_s, **more_s}
        }

    def new_object(self, lit_s: Mapping[str, float]) -> None:
        """Count the lit times from these figures."""
        for name, so_far_s in self.lit_by_light_s.items():
            self._lit_elsewhere_s[name] = self._lit_elsewhere_s.get(name, 0.0) + lit_s.get(name, 0.0) - so_far_s
        self.publish()

    def doubt_stage(self) -> None:
        """Call this when the operator's hands are free: a tile or target left on the stage is then soon taken away."""
        if rig := self.opened:
            self._stage_unsure = rig.shown_unsure = rig.shown_unsure or rig.shown != "object"

    def darken(self, by_hand: bool) -> None:
        """Take the light off. A manual lamp takes a prompt, and so is left as it is unless `by_hand`."""
        rig = self.opened
        if rig is None:
            return
        try:
            rig.lighting.make_safe()
            if by_hand:
                rig.lighting.switch(None)
        finally:
            self.publish()

    def pass_time(self) -> None:
        """Call this while nothing else moves the rig's clock."""
        self.pace.catch_up()
        self.publish()

    def publish(self, unless_within_s: float = 0.0) -> None:
        """Put the lamp and the times on the board, unless that has just been done. It talks to no device."""
        with self.board.lock:
            if time.monotonic() - self._published_s >= unless_within_s:
                rig, self._published_s = self.opened, time.monotonic()
                self.board.update(
                    lit_by_light_s=self.lit_by_light_s,
                    **({"lamp": self._lamp(rig), "now_s": rig.now_s()} if rig else {}),
                )

    def _opened(self, name: str, outcome: Device | DeviceError) -> None:
        # A light is dark once it is open, whatever becomes of the other devices.
        if isinstance(outcome, LightSource) and not outcome.manual:
            self._stop_counting()
            self.board.update(lamp="off")

    def _stop_counting(self) -> None:
        self._lit_elsewhere_s, self._left_lit_at_s = self.lit_by_light_s, {}

    def _lamp(self, rig: Engine) -> Lamp:
        if not rig.lights:
            return "uncontrolled"
        if rig.lighting.is_lit:
            return "unsure" if rig.lighting.stuck else "on"
        return "unsure" if any(light.manual and light.is_on() for light in rig.lights.values()) else "off"

    def _watch(self) -> None:
        if self.board.stopped:
            raise Cancelled("Stopped.")
        self.publish()
