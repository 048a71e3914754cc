"""The desk's lens, lamp and sensor."""

from collections import Counter
from dataclasses import dataclass

import numpy as np
from scipy import fft, ndimage, special

from bandrig.drivers.clock import VirtualClock
from desk import things
from desk.things import FINE, RIM_PX

WELL_E, FULL_SCALE, BLACK_COUNTS = 24_000, 4095, 64


@dataclass
class Quirks:
    """How a desk departs from the ideal. Tuples have an entry for each band, or are empty."""

    lens_px: float = 0.6
    defocus_px: tuple = ()
    slope_px: float = 0.0
    shifts_px: tuple = ()
    growth_px: tuple = ()
    cubic_px: tuple = ()
    lit_from_deg: tuple = ()
    relief_px: float = 1.0
    field_angle_deg: float = 20.0
    gain_pattern: float = 0.01
    dust: float = 0.0
    veiling: float = 0.0
    highlights: float = 0.0
    texture: float = 0.0
    smudge: float = 0.0
    smudge_area: float = 0.09
    tile_play_px: int = 40
    shake_px: float = 0.0
    ripple: float = 0.0
    ripple_hz: float = 120.0
    duty: float | None = None
    readout_ms: float = 24.0
    frame_rate_hz: float = 30.0
    flicker: float = 0.0
    warm_up: float = 0.0
    drift_per_min: float = 0.0
    lamp_level: float = 1.0
    room_light: float = 0.0
    white_ms: float = 12.0
    top_counts: int = FULL_SCALE
    step_counts: int = 1
    black_jitter_counts: float = 0.0
    bow: float = 0.0
    hot_pixels: int = 0
    late_frames: int = 0
    swapped: tuple = ()
    stuck_in_band: int | None = None
    bump_px: float = 0.0
    bump_frame: int = 6
    torn_frames: bool = False


class Desk:
    """All that the drivers and the operator share. `fired` counts the faults that have struck."""

    def __init__(self, thing="painting", seed=0, side_px=128, bands=4, **quirks):
        self.quirks = q = Quirks(**quirks)
        self.side_px, self.bands, self.clock, self.fired = side_px, bands, VirtualClock(), Counter()
        self.rng = rng = np.random.default_rng([seed, 77])
        drawn = isinstance(thing, str)
        self.thing, self.proud = (
            things.draw(thing, rng, side_px, bands) if drawn else things.from_pictures(thing, side_px)
        )
        self.tile = things.tile(rng, side_px, q.texture, q.smudge, q.smudge_area)
        self.throughput = np.resize([1.0, 0.58, 0.8, 0.43, 0.7, 0.9], bands)
        self.points_px = np.indices((side_px, side_px)) - (side_px - 1) / 2
        radius = np.hypot(*self.points_px) / (side_px / np.sqrt(2))
        mote = np.hypot(*(self.points_px - rng.uniform(-0.3, 0.3, (2, 1, 1)) * side_px)) / (0.1 * side_px)
        self.falloff = np.cos(np.arctan(radius * np.tan(np.radians(q.field_angle_deg)))) ** 4
        self.gains = (1 + q.gain_pattern * rng.standard_normal(radius.shape)) * (1 - q.dust / (1 + mote**8))
        self.hot_counts = np.zeros(radius.shape)
        self.hot_counts[tuple(rng.integers(side_px, size=(2, q.hot_pixels)))] = rng.uniform(300, 3000, q.hot_pixels)
        for row, column in FINE * (RIM_PX + rng.integers(12, side_px - 12, (5, 2))) if q.highlights else ():
            self.thing[:, row : row + 3 * FINE, column : column + 3 * FINE] += q.highlights
        self.shown, self.slot, self.lit, self.first_lit_s = "object", 1, False, None
        self.tile_corner, self.sway_px, self.bumped_px = (side_px // 2,) * 2, np.zeros(2), np.zeros(2)
        self._pictures = {}

    def lay(self, what):
        self.shown, play = what, min(self.quirks.tile_play_px, self.side_px // 2)
        self.tile_corner = self.side_px // 2 + self.rng.integers(-play, play + 1, 2)
        self.clock.sleep(self.rng.uniform(8, 20))

    def displacement_px(self, band, points_px):
        """(2, ...), where this band's filter and the lens put these points of the first band."""
        q, corner_px = self.quirks, (self.side_px - 1) / np.sqrt(2)
        shift, growth, cubic = (each[band] if each else 0 for each in (q.shifts_px, q.growth_px, q.cubic_px))
        outward = (growth + cubic * np.square(points_px).sum(axis=0) / corner_px**2) / corner_px
        return (np.transpose(points_px * outward) + shift).T

    def _defocus_px(self, band):
        """Across the fine columns, the sigma that the disc of confusion has."""
        q = self.quirks
        height = q.slope_px * (np.arange(self.thing.shape[2]) / FINE - RIM_PX - self.side_px / 2) / self.side_px
        return np.abs((q.defocus_px[band] if q.defocus_px else 0) - height)

    def _imaged(self, fine, sigmas_px, points_px):
        """Through the lens and a disc of confusion, onto square pixels at these points."""
        down, across = FINE * fft.fftfreq(len(fine))[:, None], FINE * fft.rfftfreq(len(fine))
        cycles = np.hypot(down, across) + 1e-9
        lens = np.exp(-2 * (np.pi * self.quirks.lens_px * cycles) ** 2) * np.sinc(down) * np.sinc(across)
        spectrum = fft.rfft2(np.asarray(fine, np.float32)) * lens.astype(np.float32)
        rungs = np.unique(np.linspace(sigmas_px.min(), sigmas_px.max(), 5)) + 1e-6
        blurred = 0
        for rung, own in zip(rungs, np.eye(len(rungs)), strict=True):
            x = (4 * np.pi * rung * cycles).astype(np.float32)
            blurred += np.interp(sigmas_px**2, rungs**2, own) * fft.irfft2(spectrum * 2 * special.j1(x) / x, fine.shape)
        return ndimage.map_coordinates(blurred, FINE * points_px + (len(fine) - 1) / 2, order=3, mode="nearest")

    def _lit_thing(self, band):
        if not self.quirks.lit_from_deg:
            return self.thing[band]
        height = ndimage.uniform_filter(self.proud * float(FINE * self.quirks.relief_px), 5)
        normal = np.stack([*(-each for each in np.gradient(height)), np.ones_like(height)], axis=-1)
        angle = np.radians(self.quirks.lit_from_deg[band])
        return (
            self.thing[band]
            * np.maximum(normal @ [np.sin(angle), np.cos(angle), 1.2], 0)
            / (1.2 * np.linalg.norm(normal, axis=-1))
        )

    def truth(self):
        """(band, row, column), with each place as sharp as the sharpest band has it."""
        sharpest = np.min([self._defocus_px(band) for band in range(self.bands)], axis=0)
        return np.stack([self._imaged(self._lit_thing(band), sharpest, self.points_px) for band in range(self.bands)])

    def _picture(self, band):
        q, side = self.quirks, self.side_px
        if self.shown in ("white", "trap"):
            top, left = self.tile_corner
            hole = (self.shown == "trap") & (np.hypot(*self.points_px) < 0.2 * side)
            return self.tile[top : top + side, left : left + side] * ~hole
        if (self.shown, band) not in self._pictures:
            source = self.points_px
            for _ in range(3):
                source = self.points_px - self.displacement_px(band, source)
            if self.shown == "target":
                picture = self._imaged(things.target(side, self.bands)[band], np.zeros(1), source)
            else:
                picture = self._imaged(self._lit_thing(band), self._defocus_px(band), source)
            self._pictures[self.shown, band] = picture
        picture = self._pictures[self.shown, band]
        if self.shown == "object" and (q.shake_px or self.bumped_px.any()):
            # A table sways, so that one frame's place is near the last one's.
            self.sway_px = 0.5 * self.sway_px + np.sqrt(0.75) * q.shake_px * self.rng.standard_normal(2)
            picture = ndimage.shift(picture, self.sway_px + self.bumped_px, mode="nearest")
        return picture

    def _lamp(self, band, exposure_ms):
        """(row, 1), its light during each row's exposure."""
        q, now_s = self.quirks, self.clock.now_s()
        age_s, blueness = now_s - self.first_lit_s, 1.2 - 0.4 * band / self.bands
        drifted = max(1 + q.drift_per_min * age_s / 60, 0)
        level = (q.lamp_level * (1 - q.warm_up * np.exp(-age_s / 45)) * drifted) ** blueness
        level *= 1 + q.flicker * self.rng.standard_normal()
        if not q.ripple:
            return level
        phases = (np.arange(512) + 0.5) / 512
        wave = np.sin(np.pi * phases) if q.duty is None else 1.0 * (phases < q.duty)
        wave = 1 + q.ripple * (wave / wave.mean() - 1)
        opened = q.ripple_hz * (now_s + np.linspace(0, q.readout_ms / 1000, self.side_px))[:, None]
        cycles = q.ripple_hz * exposure_ms / 1000
        early, late = (
            each // 1 + np.interp(each % 1, np.linspace(0, 1, 513), np.r_[0, wave.cumsum() / 512])
            for each in (opened, opened + cycles)
        )
        return level * (late - early) / cycles

    def frame(self, exposure_ms):
        q, band, rng = self.quirks, self.slot - 1, self.rng
        if band in q.swapped:
            band = sum(q.swapped) - band
            self.fired["swapped"] += 1
        if self.shown == "object" and band == q.stuck_in_band:
            band -= 1
            self.fired["stuck"] += 1
        if q.bump_px and self.shown == "object" and self.lit and self.slot == 2:
            self.fired["frames of the second band"] += 1
            if self.fired["frames of the second band"] == q.bump_frame:
                self.bumped_px = q.bump_px * np.array([0.6, -0.8])
        electrons = np.zeros(self.gains.shape)
        if self.lit or q.room_light:
            light = (self._lamp(band, exposure_ms) if self.lit else 0) + q.room_light
            image = self._picture(band) * self.falloff
            if q.veiling:
                # Most of it is even, and the rest a broad halo.
                halo = ndimage.uniform_filter(image, self.side_px // 2)
                image = (1 - q.veiling) * image + q.veiling * (0.8 * image.mean() + 0.2 * halo)
            electrons = image * self.gains * light * self.throughput[band] * 0.9 * WELL_E * exposure_ms / q.white_ms
        share = np.clip(electrons, 0, 2 * WELL_E)
        share = (share + np.sqrt(share + 8**2) * rng.standard_normal(share.shape, np.float32)) / WELL_E
        counts = FULL_SCALE * share * (1 - q.bow * np.minimum(share, 1)) + BLACK_COUNTS + self.hot_counts
        counts += q.black_jitter_counts * rng.standard_normal() + 0.5 * rng.standard_normal((self.side_px, 1))
        self.fired["clipped"] += int((counts > q.top_counts).any())
        frame = (np.clip(counts + 0.5, 0, q.top_counts) // q.step_counts * q.step_counts).astype(np.uint16)
        if self.shown == "object" and self.lit:
            self._mishaps(frame)
        return frame

    def _mishaps(self, frame):
        self.fired["object frames"] += 1
        if self.quirks.torn_frames and self.fired["object frames"] % 5 == 0:
            frame[self.rng.integers(len(frame) - 16) :][:16] = 0
            self.fired["torn"] += 1
