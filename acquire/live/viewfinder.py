"""Live view: frames for as long as someone is using them and the object can afford the light."""

import math
import time

from bandrig.acquire.engine.engine import LATE_FRAMES
from bandrig.acquire.engine.metering import meter
from bandrig.acquire.engine.shots import Event, Shot
from bandrig.acquire.live.state import LiveFrame
from bandrig.acquire.live.station import Station
from bandrig.drivers.errors import Cancelled

BURST_FRAMES = 10_000
SIMULATED_FRAME_S = 1 / 30
"""A simulated camera has no read-out time, and would take all of a processor."""


class Viewfinder:
    """Streams the band that the board names. Its exposures are its own: no capture ever uses them.

    Attributes:
        chosen_ms: By band name, the exposure that was set by hand or metered, or None for one to be metered.
    """

    def __init__(self, station: Station, idle_s: float) -> None:
        self._station, self._board, self._idle_s = station, station.board, idle_s
        self.chosen_ms: dict[str, float | None] = {}
        self.stay_lit()

    def stay_lit(self, at_most_s: float = math.inf) -> None:
        """Start the idle time again."""
        self._allowed_s = min(self._idle_s, at_most_s)
        self._dark_at_s = time.monotonic() + self._allowed_s

    def run(self) -> None:
        """Stream until another band or anything else is asked for. An automatic light is off afterwards."""
        station, board, rig = self._station, self._board, self._station.rig
        asked = board.state
        if asked.viewing is None:
            return
        band, full_scale = asked.rig.spec.bands[asked.band], rig.camera_state().full_scale

        def unchanged() -> bool:
            board.wake.clear()
            return (board.state.viewing, board.state.band) == (asked.viewing, asked.band) and not board.stopped

        def show(event: Event) -> None:
            board.wake.wait(station.pace.ahead_s(SIMULATED_FRAME_S if "camera" in rig.simulated else 0.0))
            station.pace.catch_up()
            if event.frame is not None:
                board.update(picture=LiveFrame(event.frame, band.name, full_scale))
            self._count_down()

        rig.place(asked.viewing)
        self.stay_lit()
        self._count_down()
        shot = Shot(
            asked.viewing,
            asked.rig.spec.poses[asked.band],
            None,
            BURST_FRAMES,
            "viewing",
            band.name,
            band.gain_db,
            band.sites or Shot.sites,
        )
        # The operator may have asked for something else while the wheel turned.
        rig.motion.move(shot.pose.axes)
        if not unchanged():
            return
        with rig.running(show), rig.holding(shot):
            station.publish()
            station.pace.restart()
            self.stay_lit()
            while unchanged():
                wanted_ms = self.chosen_ms.get(band.name, board.state.capture_exposure_ms(asked.band))
                if wanted_ms is None:
                    wanted_ms = self._keep_metered(band.name, meter(rig, shot))
                read_back_ms = rig.set_exposure(wanted_ms)
                with board.lock:
                    # A newer request's exposure is on the board already.
                    if not board.wake.is_set():
                        board.update(exposure_ms=read_back_ms)
                with rig.streaming(shot, trusted=LATE_FRAMES) as frames:
                    for _ in frames:
                        if board.wake.is_set():
                            break

    def _keep_metered(self, band: str, metered_ms: float | None) -> float | None:
        """An exposure that was typed during the metering wins."""
        with self._board.lock:
            self.chosen_ms[band] = self.chosen_ms.get(band) or metered_ms
            return self.chosen_ms[band]

    def _count_down(self) -> None:
        if self._station.rig.lights and self.spent(self._board.state.band, self._station.rig.shown == "object"):
            raise Cancelled

    def spent(self, band: int, on_object: bool) -> bool:
        """Whether a band's light must go off now, for want of use or of budget. It publishes the time left, or why."""
        self._station.publish()
        state, idle_s = self._board.state, self._dark_at_s - time.monotonic()
        left_s, key, budget_s = state.viewing_left_s(state.rig.spec.bands[band].light)
        left_s = left_s if on_object else math.inf
        self._board.update(off_in_s=min(idle_s, left_s))
        if left_s <= (state.exposure_ms or 0) / 1000:
            had_s = (
                state.lit_s
                if key == "light_budget_s"
                else state.lit_by_light_s.get(state.rig.spec.bands[band].light, 0)
            )
            kept = "" if state.verdicts else ", and the rest is kept for its capture"
            budget = f"The object has had {had_s:.3g} s of its {budget_s:g} s of light{kept}"
            self._board.update(notice=f"{budget}. For more live view, raise `{key}` and reconnect.")
        elif idle_s <= 0:
            self._board.update(
                notice=f"Live view stopped after {self._allowed_s:g} s without use, to spare the object. Press L."
            )
        else:
            return False
        return True
