"""The simulated camera."""

import math
import zlib
from collections import Counter
from collections.abc import Generator
from dataclasses import replace
from typing import Annotated

import numpy as np
from numpy.typing import NDArray
from pydantic import Field, PositiveFloat

from bandrig.drivers.errors import DeviceError
from bandrig.drivers.interfaces import Camera, CameraState, DriverSettings, Frame
from bandrig.simulation.bench import Bench, View
from bandrig.simulation.flaws import CorruptFrames, Flaws, InBand
from bandrig.simulation.ripple import row_levels
from bandrig.simulation.sensor import dark_pattern, expose

BLACK_PERIOD_S = 97.0

Side = Annotated[int, Field(ge=1, le=16384)]


class CameraSettings(DriverSettings):
    """Without a size, the camera has that of a cube scene, or 512 × 512."""

    width: Side | None = None
    height: Side | None = None
    bit_depth: Annotated[int, Field(ge=8, le=16)] = 12
    gain_db: Annotated[float, Field(ge=-20, le=60)] = 0.0
    min_exposure_ms: PositiveFloat = 0.01
    max_exposure_ms: PositiveFloat = 60_000.0
    temperature_c: float | None = None
    timeout_s: PositiveFloat = 2.0


class SimulatedCamera(Camera):
    """Takes frames of whatever the bench shows at that moment."""

    Settings = CameraSettings
    simulated = True
    readings = frozenset({"noise"})

    def __init__(self, bench: Bench, settings: CameraSettings | None = None) -> None:
        self._bench, self._settings = bench, settings or CameraSettings()
        self._noise = bench.instrument.optics.noise
        self._exposure_ms = self._applied_ms = self._nearest_ms(10.0)
        self._gain_db, self._frames_until_applied = self._settings.gain_db, 0
        self._runs: Counter[View] = Counter()
        self._object_frames: Counter[str | None] = Counter()
        self._pattern: tuple[Flaws, NDArray[np.float32] | None] | None = None

    def describe(self) -> dict[str, str]:
        return {"identity": "simulated camera", "noise": self._noise.model}

    def state(self) -> CameraState:
        settings, (rows, columns), side_px = self._settings, self._bench.stage.shape, 2 if self._bench.bayer else 1
        return CameraState(
            rows * side_px,
            columns * side_px,
            bit_depth=self._noise.bit_depth,
            full_scale=self._noise.full_scale,
            exposure_ms=self._exposure_ms,
            exposure_range_ms=(settings.min_exposure_ms, settings.max_exposure_ms),
            gain_db=self._gain_db,
            temperature_c=settings.temperature_c,
            bayer=self._bench.bayer,
        )

    def _nearest_ms(self, exposure_ms: float) -> float:
        return float(min(max(exposure_ms, self._settings.min_exposure_ms), self._settings.max_exposure_ms))

    def set_exposure_ms(self, exposure_ms: float) -> float:
        if self._nearest_ms(exposure_ms) != self._exposure_ms:
            self._exposure_ms = self._nearest_ms(exposure_ms)
            self._frames_until_applied = self._bench.flaws.late_exposure_frames
        return self._exposure_ms

    def set_gain_db(self, gain_db: float) -> None:
        gain, own = 10 ** ((gain_db - self._settings.gain_db) / 20), self._bench.instrument.optics.noise
        self._gain_db, self._noise = gain_db, replace(own, electrons_per_count=own.electrons_per_count / gain)

    def frames(self, count: int) -> Generator[Frame, None, None]:
        bench = self._bench
        rng = self._generator(bench.look())
        due_s = bench.clock.now_s()
        for _ in range(count):
            corrupt = self._strike()
            exposure_ms = self._next_exposure_ms()
            start_s, due_s = due_s, due_s + max(exposure_ms / 1000, 1 / (bench.flaws.frame_rate_hz or math.inf))
            # The frame is computed while it is being exposed, so that real time is not slowed by the arithmetic.
            view = bench.look()
            rate = self._rate(view, start_s, exposure_ms, rng)
            frame = self._expose(view, rate, exposure_ms, rng)
            bench.clock.sleep(due_s - bench.clock.now_s())
            if (view_at_end := bench.look()) != view:
                frame = self._expose(view, (rate + bench.rate_e_per_ms(view_at_end)) / 2, exposure_ms, rng)
            if corrupt:
                self._corrupt(frame, corrupt, rng)
            yield frame

    def _rate(self, view: View, start_s: float, exposure_ms: float, rng: np.random.Generator) -> NDArray[np.float32]:
        """What the pixels collect in this frame, as the bench shakes and the lamp pulses."""
        bench, flaws = self._bench, self._bench.flaws
        if flaws.shake_px and view.shown == "object":
            down, right = rng.normal(view.bumped_px, flaws.shake_px)
            view = replace(view, bumped_px=(down, right))
        rate = bench.rate_e_per_ms(view)
        if flaws.ripple and view.emission:
            return rate * row_levels(flaws.ripple, start_s, exposure_ms, flaws.rolling_shutter_ms, len(rate))
        return rate

    def _generator(self, view: View) -> np.random.Generator:
        """Seeded by the view too, so that references and an object taken by two processes share no noise."""
        self._runs[view] += 1
        seed = [self._bench.stage.seed, zlib.crc32(repr(view).encode()), self._runs[view]]
        return np.random.Generator(np.random.SFC64(seed))

    def _next_exposure_ms(self) -> float:
        if self._frames_until_applied:
            self._frames_until_applied -= 1
            self._bench.fired["late_exposure_frames"] += 1
        else:
            self._applied_ms = self._exposure_ms
        return self._applied_ms

    def _expose(self, view: View, rate: NDArray[np.float32], exposure_ms: float, rng: np.random.Generator) -> Frame:
        bench, flaws = self._bench, self._bench.flaws
        if self._pattern is None or self._pattern[0] is not flaws:
            self._pattern = flaws, dark_pattern(flaws, rate.size, self._noise.full_scale, bench.stage.seed)
        level, black_counts = bench.lamp_level(view, rng), 0.0
        if flaws.black_wander_counts:
            slow = math.sin(2 * math.pi * bench.clock.now_s() / BLACK_PERIOD_S)
            black_counts = flaws.black_wander_counts * (rng.standard_normal() + slow)
        of_sensor = flaws.nonlinearity, self._pattern[1], black_counts, flaws.top_counts
        return expose(rate, exposure_ms, self._noise, rng.bit_generator, level, *of_sensor)

    def _strike(self) -> CorruptFrames | None:
        """Fire the faults that are due at this frame, and return the corruption that it is to get."""
        bench, flaws, band = self._bench, self._bench.flaws, self._bench.band
        if bench.view.shown != "object" or not bench.lit:
            return None
        self._object_frames[band] += 1
        number = self._object_frames[band]

        def due(key: str, fault: InBand | None) -> bool:
            strikes = fault is not None and (fault.band, fault.frame) == (band, number)
            bench.fired.update([key] if strikes else [])
            return strikes

        due("lamp_failure", flaws.lamp_failure)
        if flaws.bump and due("bump", flaws.bump):
            bench.bump(flaws.bump.shift_px)
        if due("lost_frame", flaws.lost_frame):
            bench.clock.sleep(self._exposure_ms / 1000 + self._settings.timeout_s)
            raise DeviceError(
                f"The simulated camera sent no frame within {self._settings.timeout_s:g} s of the exposure's end. "
                "Check its cable and power."
            )
        corrupt = flaws.corrupt_frames
        return corrupt if corrupt and corrupt.band in (None, band) and number % corrupt.every == 0 else None

    def _corrupt(self, frame: Frame, fault: CorruptFrames, rng: np.random.Generator) -> None:
        self._bench.fired["corrupt_frames"] += 1
        top, left = (rng.integers(max(size - fault.size_px, 0) + 1) for size in frame.shape)
        block, full_scale = frame[top : top + fault.size_px, left : left + fault.size_px], self._noise.full_scale
        away = np.where(block > full_scale / 2, -fault.level, fault.level) * full_scale
        block[:] = np.clip(block + away, 0, full_scale)
