"""A band's lamp level: its light during the object's frames, over its light in the white.

It is one function of the readings of that band's own light, since lamps change by channel and by wavelength.
"""

import math
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from bandrig.acquire.store.capture_file import RawBand
from bandrig.acquire.store.records import BandReference, Take, WhitePatch
from bandrig.acquire.store.reference_store import ReferenceStore
from bandrig.acquire.store.shot_log import ShotLog
from bandrig.analysis.frames.correction import Image
from bandrig.analysis.frames.sampling import mismatch, sample, thumbnail
from bandrig.analysis.quality.tile import WhitePair, compare_whites
from bandrig.analysis.quality.veil import veil_counts

CREDIBLE_IN_PATCH = 0.2
"""A larger change is no drift: something else lies where the patch should. It is reported, and not corrected."""
NEGLIGIBLE = 0.001
WANDER = 0.0005
"""A steady lamp changes by this much within seconds, so a smaller change is no trend."""
LIKELY_TREND = 0.005
UNSURE_RATE = 0.15
UNCHANGED, WORTH_WATCHING = 0.002, 0.006
"""Larger changes call for the lamp's rate: one since stored references, and an unforeseen one between two whites."""
WATCH_S = 3.0, 20.0
RATE_ERROR = 0.0025
"""A white is watched until its rate, over the time that it must bridge, is as sure as this."""
OTHER_PICTURE = 0.05
CLIPPED_SHARE = 0.01


@dataclass(frozen=True)
class LampLevel:
    """What is known of a band's lamp.

    Attributes:
        level: What the band is corrected for.
        source: The white `patch`; whites before and after in the `same sitting`; a white `afterwards`; or `none`.
        change: What that evidence shows, as a share: between the two whites, or else since the references.
        trend: With a white afterwards, the part of the level that comes from the lamp's still changing.
        refused: Whether a closing white was taken, but did not show the white.
        unforeseen: Between two whites, the part of the change that the lamp's rate before or after them leaves open.
        watch_s: For how long the closing white should be watched, to see that rate. It is 0 if that would not help.
    """

    level: float = 1.0
    source: Literal["patch", "same sitting", "afterwards", "none"] = "none"
    change: float = 0.0
    trend: float = 0.0
    refused: bool = False
    unforeseen: float = 0.0
    watch_s: float = 0.0


@dataclass(frozen=True)
class _Reading:
    sitting: int | None
    time_s: float
    level: float
    error: float = 0.0
    share_per_s: float = 0.0
    kept_open: bool = False


class LampReadings:
    """What one band's shots say of its light. It keeps thumbnails, so that later shots are read at little cost."""

    def __init__(
        self,
        band: int,
        raw: RawBand,
        reference: BandReference,
        dark: Image,
        white: Image,
        own: bool,
        kept_open: bool,
        store: ReferenceStore,
    ) -> None:
        """The white was taken in the capture's first sitting if `own`, and in its opening of the rig if `kept_open`."""
        self._band, self._take, self._reference = band, raw.take, reference
        self._dark = thumbnail(dark)
        self._white = thumbnail(white) - self._dark
        self._object_dark = self._dark if raw.own_dark is None else thumbnail(raw.own_dark)
        self._object = thumbnail(raw.average.mean) - self._object_dark
        rate = reference.settling.share_per_min / 60 if reference.settling else 0.0
        self._first = _Reading(0 if own else None, reference.time_s, 1.0, reference.flicker_share, rate, kept_open)
        self._closing: dict[int, _Reading | None] = {}
        self._store = store
        self.pair: WhitePair | None = None
        """What the first closing white that `level` has accepted shows of the references' white."""
        self._paired_at = 0

    def level(self, log: ShotLog) -> LampLevel:
        """From the whites of the band's own sitting, or else from those of a later one that saw the object again."""
        for at in log.find("closing white", self._band).keys() - self._closing.keys():
            self._closing[at] = self._closing_white(log, at)
        whites = [each for _, each in sorted(self._closing.items()) if each]
        if found := _level_at(self._take, self._first, whites):
            return found
        for at, again in reversed(log.find("second look", self._band).items()):
            if again.take.sitting > self._take.sitting and (then := _level_at(again.take, self._first, whites)):
                gain, left = mismatch(self._object, thumbnail(log.pictures(at)["sample"]) - self._object_dark)
                if left < OTHER_PICTURE:
                    return _afterwards(then.level / gain, then.trend)
        inferred = [each.level for each in log.find("inferred level", self._band).values() if each.take == self._take]
        return LampLevel((inferred or [None])[0] or 1.0, refused=None in self._closing.values())

    def level_of(self, take: Take, log: ShotLog) -> float:
        """The same for another shot of the band, such as a later tile's."""
        main = self.level(log).level
        if found := _level_at(take, self._first, [each for _, each in sorted(self._closing.items()) if each]):
            return found.level
        for at, again in log.find("second look", self._band).items():
            if again.take.sitting == take.sitting:
                gain, left = mismatch(self._object, thumbnail(log.pictures(at)["sample"]) - self._object_dark)
                return _rounded(main * gain) if left < OTHER_PICTURE else main
        return main

    def mended_white(self, log: ShotLog, dark: Image, white: Image) -> Image | None:
        """The references' white with the best of the closing one, if their `pair` calls for that."""
        if self.pair is None or self.pair.weights is None:
            return None
        pictures = log.pictures(self._paired_at)
        second = pictures["mean"] - pictures.get("dark", dark)
        return dark + self.pair.mend(white - dark, second / np.float32(_usual_gain(self._white, thumbnail(second))[0]))

    def _closing_white(self, log: ShotLog, at: int) -> _Reading | None:
        """None unless it shows the white's own shading, and not the object's picture or a dead lamp."""
        shot, reference = log.records[at], self._reference
        take, level = shot.take, shot.level
        if level is None:
            pictures = log.pictures(at)
            dark = self._store.sampled("dark", self._band)
            second = sample(pictures["mean"]) - (sample(pictures["dark"]) if "dark" in pictures else dark)
            seen = thumbnail(second)
            (gain, left), (over_object, from_object) = _usual_gain(self._white, seen), mismatch(self._object, seen)
            level = gain
            level *= (reference.exposure_ms or 1) / (take.exposure_ms or 1)
            # A plain object has the white's shading too.
            object_left = abs(math.log(over_object)) < abs(math.log(level)) / 4 and abs(level - 1) > 0.015
            object_left |= from_object < mismatch(self._white, seen)[1] / 2 - 0.005
            if not left < OTHER_PICTURE or object_left or take.upset or shot.clipped_share > CLIPPED_SHARE:
                return None
            if self.pair is None and level > 0.1:
                variance = (reference.white_variance or 0) * (1 / reference.white_frames + 1 / take.frames)
                first, positions = (
                    self._store.sampled("white", self._band) - dark,
                    reference.white_frames // reference.dark_frames,
                )
                self.pair = compare_whites(first, second, variance / max(reference.signal_counts, 1) ** 2, positions)
                self._paired_at = at
        error = take.flicker_counts / max(reference.signal_counts, 1)
        return _Reading(take.sitting, take.time_s, level, error) if level > 0.1 else None


def _usual_gain(first: Image, second: Image) -> tuple[float, float]:
    """As `mismatch`, by the cells that agree. A smudge in either white must not pass for a change of the lamp."""
    lit = first > 0.1 * first.max()
    if not (lit.any() and (gain := float(np.median(ratios := second[lit] / first[lit]))) > 0):
        return math.nan, math.nan
    departures = np.abs(ratios / gain - 1)
    usual = float(np.median(departures))
    return float(ratios[departures <= 3.5 * usual].mean()), usual


def _level_at(take: Take, opening: _Reading, closing: list[_Reading]) -> LampLevel | None:
    after = [each for each in closing if each.sitting == take.sitting]
    if not after:
        return None
    first, last = after[0], after[-1]
    if opening.sitting == take.sitting:
        return _between_whites(take, opening, first, last)
    if last is first:
        watch_s = _watch_s(first, first.time_s - take.time_s) * (abs(first.level - 1) > UNCHANGED)
        return replace(_afterwards(first.level, 0.0), watch_s=watch_s)
    if abs(last.level - first.level) <= WANDER + 3 * math.hypot(first.error, last.error):
        return _afterwards(first.level, 0.0)
    # A lamp that has kept one rate since stored references has burnt on, as within one sitting. If the rig was closed
    # in between, that is chance, and two openings of a simulated rig do not even share a clock.
    if opening.kept_open and take.sitting == 0:
        steady = _between_whites(take, replace(opening, share_per_s=0.0), first, last)
        if steady.unforeseen < abs(steady.change) / 3:
            return steady
    back = min(take.time_s - first.time_s, 0) / abs(last.time_s - first.time_s)
    # Following the lamp back multiplies its flicker too, so a trend far beyond its whole change is believed little.
    likely, doubt = abs(first.level - 1) + LIKELY_TREND, back * math.hypot(first.error, last.error)
    trend = (last.level - first.level) * back / (1 + (doubt / likely) ** 2)
    return _afterwards(max(first.level + trend, first.level / 2), trend)


def _between_whites(take: Take, opening: _Reading, first: _Reading, last: _Reading) -> LampLevel:
    """A change is gradual as far as the lamp's rate at either end would give it. The rest may have come at any time."""
    span_s, change = max(max(first.time_s, take.time_s) - opening.time_s, 1e-3), first.level - 1
    along, before = max(take.time_s - opening.time_s, 0) / span_s, opening.share_per_s * span_s
    level, unforeseen = 1 + along * change, min(abs(change), abs(change - before) + UNSURE_RATE * abs(before))
    if last.time_s > first.time_s:
        times = span_s / (last.time_s - first.time_s)
        after, doubt = (last.level - first.level) * times, math.hypot(first.error, last.error, WANDER) * times
        left = abs(change - after)
        if (before - change) * (change - after) > 0 and left > 2 * doubt:
            # It was faster before and is slower now, as a lamp that warms up is, or the other way round.
            bend = min(before - change, change - after, key=abs)
            level, left = level + bend * along * (1 - along), left - abs(bend) / 2
        unforeseen = min(unforeseen, math.hypot(left, doubt))
    # Flicker alone sets two whites apart, and is graded as that.
    unforeseen = math.sqrt(max(unforeseen**2 - 2 * (opening.error**2 + first.error**2), 0))
    watch_s = _watch_s(first, span_s) * (last is first and unforeseen > WORTH_WATCHING)
    return LampLevel(_rounded(level), "same sitting", change, unforeseen=unforeseen, watch_s=watch_s)


def _watch_s(reading: _Reading, bridged_s: float) -> float:
    return float(np.clip(bridged_s * math.hypot(reading.error, reading.error, WANDER) / RATE_ERROR, *WATCH_S))


def _afterwards(level: float, trend: float) -> LampLevel:
    return LampLevel(_rounded(level), "afterwards", level - 1, trend)


def _rounded(level: float) -> float:
    """A correction too small to matter would cost a second pass over every band."""
    return level if abs(level - 1) > NEGLIGIBLE else 1.0


def level_in_patch(patch: WhitePatch, raw: RawBand, dark: Image, white: Image, veiling: float | None) -> LampLevel:
    """From a piece of white that is in every picture. Its change is NaN if it is clipped."""
    # Its middle alone, since the bands are not yet aligned.
    rows, columns = (slice((3 * s.start + s.stop) // 4, (s.start + 3 * s.stop) // 4) for s in patch.slices)
    clipped, own_dark = raw.average.clipped, dark if raw.own_dark is None else raw.own_dark
    if clipped is not None and np.mean(clipped[rows, columns] > 0) > 0.25:
        return LampLevel(1.0, "patch", math.nan)
    signal = (
        raw.average.mean[rows, columns] - own_dark[rows, columns] - veil_counts(raw.average.mean, own_dark, veiling)
    )
    span = white[rows, columns] - dark[rows, columns] - veil_counts(white, dark, veiling)
    level = float(np.median(signal / np.maximum(span, 1e-3)))
    return LampLevel(_rounded(level) if abs(level - 1) <= CREDIBLE_IN_PATCH else 1.0, "patch", level - 1)
