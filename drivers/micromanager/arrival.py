"""Waiting for Micro-Manager's devices, some of whose wheels cannot say when they have arrived."""

import logging
import time
from collections.abc import Callable, Sequence
from functools import partial

from bandrig.drivers.clock import Clock
from bandrig.drivers.micromanager.core import Handle

SLOT_S = 1.0
"""What a slow wheel, such as a Thorlabs FW102C, takes for each slot that it passes."""

QUICKEST_MOVE_S = 0.02
"""No wheel is as quick, so a call that returns sooner has not waited for it."""

log = logging.getLogger(__name__)


class Arrivals:
    """Such an adapter returns at once, reads back what it was told, and is busy only for its configured delay."""

    def __init__(self, clock: Clock, move_ms: float | None) -> None:
        self._clock, self._move_ms = clock, move_ms
        self._moved: set[str] = set()
        self._warned: set[str] = set()

    def move(self, command: str, changes: Sequence[tuple[Handle, Callable[[], object]]]) -> None:
        """Make each device's change, and return once all of them are at rest."""
        blind_s = []
        for device, change in changes:
            before = device.core.getState(device.label) if device.is_a("State") else None
            # Timed on the device's own thread, or a busy computer would pass for an adapter that has waited.
            call_s = device.in_time(command, partial(_timed, change))
            if before is not None and self._is_blind(device, call_s):
                blind_s.append(self._travel_s(device, before))
        for device, _ in changes:
            device.wait(command)
        self._clock.sleep(max(blind_s, default=0.0))

    def _is_blind(self, device: Handle, call_s: float) -> bool:
        core, label = device.core, device.label
        uses_delay = core.usesDeviceDelay(label)
        if uses_delay and core.getDeviceDelayMs(label) > 0:
            return False
        # An adapter that relies on a delay may take its time over sending the command, and still not have waited.
        return not core.deviceBusy(label) and (uses_delay or call_s < QUICKEST_MOVE_S)

    def _travel_s(self, device: Handle, before: int) -> float:
        core, label = device.core, device.label
        count, distance = core.getNumberOfStates(label), abs(core.getState(label) - before)
        # Until it has been moved once, the position that its adapter holds may be a guess.
        slots = min(distance, count - distance) if label in self._moved else count // 2
        self._moved.add(label)
        if self._move_ms is not None:
            return self._move_ms / 1000 * bool(slots)
        if distance and label not in self._warned:
            self._warned.add(label)
            log.warning(
                "%s does not say when it has arrived, so it is given %g s for each slot. Set `move_ms` to its longest "
                "move, or give it a delay in Micro-Manager.",
                device.name,
                SLOT_S,
            )
        return float(SLOT_S * slots)


def _timed(call: Callable[[], object]) -> float:
    start_s = time.monotonic()
    call()
    return time.monotonic() - start_s
