"""Taking the object's bands. Each is saved and corrected on a second thread while the next is exposed."""

import math
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from typing import Self

from bandrig.acquire.averaged import Averaged, take_average
from bandrig.acquire.engine.opening import Rig
from bandrig.acquire.events import Event, Listener, ticker
from bandrig.acquire.exposure import meter, same_exposure, set_exposure
from bandrig.acquire.run.developing import Developer
from bandrig.acquire.run.plan import Plan, Planned
from bandrig.acquire.run.room_light import DarkWatch
from bandrig.acquire.store.capture_file import CaptureFile, RawBand
from bandrig.acquire.store.records import Take
from bandrig.analysis.correction import Image
from bandrig.analysis.errors import InputError
from bandrig.drivers.errors import DeviceError
from bandrig.drivers.interrupts import uninterrupted


class Saver:
    """Does one job at a time in the background. However the block ends, the last job is finished."""

    def __init__(self) -> None:
        self._worker = ThreadPoolExecutor(1)
        self._job: Future[object] | None = None

    def wait(self) -> None:
        """Wait for the job, and raise what it raised."""
        job, self._job = self._job, None
        if job:
            job.result()

    def submit(self, job: Callable[[], object]) -> None:
        """Start a job once the last has ended, so that memory does not grow with a slow disk."""
        with uninterrupted():
            self.wait()
            self._job = self._worker.submit(job)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, *exception: object) -> None:
        with uninterrupted():
            self._worker.shutdown()
        if kind is None:
            self.wait()


@dataclass(frozen=True)
class Sitting:
    """What is known as the object's bands begin.

    Attributes:
        lit_from_s: The rig's `object_lit_s` at which this object would have had no light at all.
        had_s: The light that it had had before this sitting.
        lamp_change, lamp_level: As in `Take`, for a resume or a retake.
    """

    lit_from_s: float
    had_s: float
    lamp_change: float | None = None
    lamp_level: float | None = None


def take_bands(
    rig: Rig, file: CaptureFile, plan: Plan, sitting: Sitting, saver: Saver, listener: Listener
) -> Developer:
    """Take the planned bands, and develop them together with those that the file has already."""
    developer, watch = Developer(file), DarkWatch(rig, plan, thorough=file.session.references == "own")
    budget_s = rig.file.spec.light_budget_s or math.inf

    def lit_s() -> float:
        return rig.object_lit_s - sitting.lit_from_s

    def within_budget(event: Event) -> None:
        if rig.lighting.is_lit and event.done < event.total and lit_s() > budget_s:
            raise DeviceError(f"The object has had its {budget_s:g} s of light. To go on, raise `light_budget_s`.")
        listener(event)

    def save(index: int, take: Take, taken: Averaged, own_dark: Image | None, so_far_s: float) -> None:
        raw, file.lit_s = RawBand(take, taken.average, own_dark), so_far_s
        file.write_raw(index, raw)
        developer.develop(index, raw)

    for index in file.bands:
        if (step := plan.get(index)) is None:
            saver.submit(partial(developer.develop, index))
            continue
        still_needed_s = sum(later.lit_s for at, later in plan.items() if at >= index)
        exposure_ms, taken = _expose(rig, step, within_budget, partial(_fits, lit_s, budget_s - still_needed_s))
        change, own_dark = None, None
        if file.references and watch.wants(index):
            saver.wait()
            change, own_dark = watch.look(index, file.references.read("dark", index), listener)
        take = Take(
            exposure_ms=exposure_ms,
            frames=step.frames,
            time_s=taken.time_s,
            temperature_c=rig.camera.state().temperature_c,
            flicker_counts=taken.flicker_counts,
            upset=taken.upset,
            first_upset=taken.first_upset,
            dark_change_share=change,
            own_dark=own_dark is not None,
            lamp_change=sitting.lamp_change,
            lamp_level=sitting.lamp_level,
        )
        saver.submit(partial(save, index, take, taken, own_dark, lit_s()))
    saver.wait()
    return developer


def _fits(lit_s: Callable[[], float], limit_s: float) -> bool:
    return lit_s() <= limit_s


def _expose(
    rig: Rig, step: Planned, listener: Listener, may_repeat: Callable[[], bool]
) -> tuple[float | None, Averaged]:
    band = step.band
    rig.select(band)
    exposure_ms = set_exposure(rig, step.exposure_ms)
    if step.reference and not same_exposure(exposure_ms, step.exposure_ms):
        raise InputError(
            f"Band {band.name}'s references were exposed for {step.exposure_ms} ms, but the camera now gives "
            f"{exposure_ms} ms. Take new references."
        )
    with rig.lighting.lit(band):
        if step.exposure_ms is None:
            exposure_ms = meter(rig, band, ticker(listener, "metering", band.name))
        taken = take_average(rig, step.frames, ticker(listener, "object", band.name), may_repeat, hurried=True)
    if rig.wheel and band.slot and (slot := rig.wheel.position()) not in (None, band.slot):
        raise DeviceError(
            f"The wheel left slot {band.slot} for {slot:g} in band {band.name}. Close what else controls it."
        )
    return exposure_ms, taken
