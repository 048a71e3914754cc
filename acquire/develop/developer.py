"""From raw bands to a cube and its verdict. A capture, a resume, a retake and `correct` all end here."""

import math
from collections.abc import Mapping
from dataclasses import replace
from functools import partial

import numpy as np

from bandrig.acquire.develop import aligning
from bandrig.acquire.develop.aligning import is_correcting, known_place, last_look
from bandrig.acquire.develop.checks.evidence import Evidence
from bandrig.acquire.develop.checks.judging import judge
from bandrig.acquire.develop.glow import GlowFigures, corrected_glow, needed_bands
from bandrig.acquire.develop.highlights import with_highlights
from bandrig.acquire.develop.lamp import LampLevel, LampReadings, level_in_patch
from bandrig.acquire.store.capture_file import CaptureFile, RawBand
from bandrig.acquire.store.parts import Parts, Place
from bandrig.acquire.store.records import BandReference, BandResult
from bandrig.analysis.flags import Flag
from bandrig.analysis.frames.averaging import Average
from bandrig.analysis.frames.correction import (
    GLARE_REFLECTANCE,
    Flags,
    Image,
    bright_shares,
    to_reflectance,
    with_reference_flags,
)
from bandrig.analysis.frames.sampling import sample, thumbnail
from bandrig.analysis.quality.blur import BlurTracker
from bandrig.analysis.quality.clipping import with_flat_top
from bandrig.analysis.quality.imprint import Imprint, imprint_of, marks_left
from bandrig.analysis.quality.tile import WhitePair
from bandrig.analysis.quality.veil import veil_counts
from bandrig.analysis.registration import Alignment, Known, Placed, Placer, align_layers

UNFIT = Flag.CLIPPED | Flag.STARVED


class Developer:
    """Develops a file's bands, in their order. It reads only measurements, and changes none."""

    def __init__(self, file: CaptureFile) -> None:
        self._file, self._parts = file, Parts(file)
        self._placer, self._placed_by = Placer(), list[tuple[Known | None, Known | None]]()
        self._evidence: list[Evidence] = []
        self._readings: dict[int, LampReadings] = {}
        self._imprints: list[Imprint | None] = []
        self._blurs = BlurTracker()

    def develop_through(self, last: int, at_hand: Mapping[int, RawBand] | None = None) -> None:
        """Correct, align and store the bands up to this one. Those that are not `at_hand` are read from the file."""
        for band in range(len(self._evidence), last + 1):
            glow = self._file.references and self._file.session.conditions.bands[band].glow
            if glow and not all(map(self._file.take, needed_bands(glow))):
                return
            self._develop(band, (at_hand or {}).get(band) or self._file.raw(band))

    def _develop(self, band: int, raw: RawBand) -> None:
        file, session = self._file, self._file.session
        settings = session.conditions.bands[band]
        reference, images, lamp, whole = None, None, LampLevel(), raw
        mended, imprint, exciting = False, None, None
        if file.references and (record := file.references.record):
            reference, images = record.bands[band], file.references.images(band)
            if settings.glow is None:
                lamp = self._lamp(band, band, raw, *images[:2])
                readings = self._readings.get(band)
                if readings and (better := readings.mended_white(file.shots, *images[:2])) is not None:
                    images, mended = (images[0], better, images[2]), True
            elif (source := settings.glow.excitation) is not None:
                its_dark, its_white, _ = file.references.images(source)
                lamp = self._lamp(band, source, file.raw(source), its_dark, its_white)
                readings = self._readings.get(band)
                exciting = readings.mended_white(file.shots, its_dark, its_white) if readings else None
                mended = exciting is not None
            whole = with_highlights(self._parts, band, Place(), raw, images[0], session.conditions.full_scale)
        values, flags, noise, figures = self._of_its_kind(band, Place(), whole, reference, images, lamp.level, exciting)
        if reference and images and settings.glow is None:
            of_noise = (reference.white_variance or 0) / reference.white_frames / max(reference.signal_counts, 1) ** 2
            sound = np.where(sample(flags) == 0, sample(values), np.nan)
            imprint = imprint_of((sample(images[1]) - sample(images[0])) * (sample(images[2]) == 0), sound, of_noise)
        clipped, too_bright = bright_shares(flags)
        placed = self._place(band, raw, values, flags)
        if is_correcting(file):
            values, flags, noise = align_layers(values, flags, noise, placed.alignment)
        self._store(band, values, flags, noise)

        resampled = is_correcting(file) and placed.alignment != Alignment()
        unit = 1 if reference else file.session.conditions.full_scale
        sampled = sample(values) / unit
        unflagged = np.where(sample(flags) == 0, sampled, np.nan)
        spread = None if noise is None else sample(noise) / unit
        measure_blur = partial(self._blurs.add, values, flags, UNFIT.value, noise, unit, resampled, GLARE_REFLECTANCE)
        blur = measure_blur() if settings.plain else None
        self._imprints.append(imprint)
        self._evidence.append(
            Evidence(
                raw.take,
                reference,
                thumbnail(sampled),
                thumbnail(unflagged),
                spread if spread is None else thumbnail(spread),
                too_bright,
                lamp,
                placed,
                figures,
                blur=blur,
                mended=mended,
                clipped_share=clipped,
                noisiest=math.inf if spread is None else float(spread[np.isfinite(unflagged)].max(initial=0)),
            )
        )

    def _place(self, band: int, raw: RawBand, values: Image, flags: Flags) -> Placed:
        file, twin = self._file, self._file.session.conditions.bands[band].twin
        known, look = self._places_known(band)
        self._placed_by.append((known, look))
        if twin is not None and twin < band and is_correcting(file):
            # A displacement belongs to the filter, and shadows or a glow are poor witnesses of it.
            of_twin = self._evidence[twin].placed
            if math.isfinite(of_twin.edge_uncertainty_px):
                known = Known(of_twin.alignment, of_twin.edge_uncertainty_px, "captures")
        still = look is not None and aligning.stood_still(look)
        return self._placer.place(
            file.cube.names[band],
            values,
            flags == 0,
            known,
            aligning.slide_of(file, band),
            aligning.sway_px(file.take(0), raw.take) if band else 0.0,
            aligning.has_other_lamp(file, band) and (known is None or look is not None),
            None if still else look,
        )

    def _places_known(self, band: int) -> tuple[Known | None, Known | None]:
        """Its filter's place, and the last look as far as that has a say in the band's."""
        file, known, look = self._file, known_place(self._file, band), last_look(self._file, band)
        if look and aligning.stood_still(look) and not (known and aligning.has_other_lamp(file, band)):
            return known, None
        return known, look if band else None

    def _of_its_kind(
        self,
        band: int,
        place: Place,
        raw: RawBand,
        reference: BandReference | None,
        images: tuple[Image, Image, Flags] | None,
        level: float,
        exciting: Image | None = None,
    ) -> tuple[Image, Flags, Image | None, GlowFigures | None]:
        """A shot's values, flags and noise, by the correction that its band's kind calls for."""
        settings = self._file.session.conditions.bands[band]
        if settings.glow and images:
            flags = _flags(raw.average, images[2])
            main = self._evidence[band].glow if band < len(self._evidence) else None
            raw_of = partial(self._parts.raw, place=place)
            values, noise, figures = corrected_glow(
                self._file, band, raw, flags, level, raw_of, exciting, main.assumed if main else ""
            )
            return values, flags, noise, figures
        values, flags, noise = corrected(raw, reference, images, level)
        return values, flags & ~np.uint8(Flag.GLARE) if settings.raking else flags, noise, None

    def _lamp(self, band: int, source: int, raw: RawBand, dark: Image, white: Image) -> LampLevel:
        """The level of a band's light, as the shots of the band `source` show it."""
        file, session = self._file, self._file.session
        record = file.references and file.references.record
        assert record and file.references
        if session.white_patch and session.conditions.bands[source].kind == "reflectance":
            return level_in_patch(session.white_patch, raw, dark, white, record.bands[source].veiling)
        own, kept_open = session.references == "own", record.epoch_s is not None and record.epoch_s == session.epoch_s
        self._readings[band] = LampReadings(
            source, raw, record.bands[source], dark, white, own, kept_open, file.references
        )
        return self._readings[band].level(file.shots)

    def _store(self, band: int, values: Image, flags: Flags, noise: Image | None) -> None:
        self._file.write_band(band, values, flags, noise)

    def lamps(self) -> list[LampLevel]:
        """Each band's lamp level, by all the shots that the file has now."""
        readings, shots = self._readings, self._file.shots
        return [readings[at].level(shots) if at in readings else each.lamp for at, each in enumerate(self._evidence)]

    @property
    def places(self) -> list[Placed]:
        """Where each band lay."""
        return [each.placed for each in self._evidence]

    @property
    def outdated(self) -> bool:
        """Whether later shots call for another correction, and so for a new developer."""
        if any(by != self._places_known(band) for band, by in enumerate(self._placed_by)):
            return True
        return self._lamp_has_changed() or any(
            pair is not None and pair.weights is not None and not each.mended
            for pair, each in zip(self._pairs_of_whites(), self._evidence, strict=True)
        )

    def _lamp_has_changed(self) -> bool:
        return any(lamp.level != each.lamp.level for lamp, each in zip(self.lamps(), self._evidence, strict=True))

    def _pairs_of_whites(self) -> list[WhitePair | None]:
        """As of the last call of `lamps`."""
        return [self._readings[at].pair if at in self._readings else None for at in range(len(self._evidence))]

    def results(self) -> tuple[BandResult, ...]:
        """The verdict on each band. All must have been developed."""
        references = self._file.references.record if self._file.references else None
        lamps, pairs = self.lamps(), self._pairs_of_whites()
        marks = marks_left(self._imprints, pairs, [each.mended for each in self._evidence])
        evidence = [
            replace(each, lamp=lamp, whites=pair, marks=left, looked_again=last_look(self._file, band) is not None)
            for band, (each, lamp, pair, left) in enumerate(zip(self._evidence, lamps, pairs, marks, strict=True))
        ]
        return judge(self._file.session, references, self._file.cube.optics, evidence)


def _noise_of_mean(average: Average) -> Image | None:
    if average.variance is None:
        return None
    noise = average.variance * np.float32(1 / average.frames)
    return np.asarray(np.sqrt(noise, out=noise))


def _flags(average: Average, of_references: Flags | None) -> Flags:
    flags = (np.zeros(average.mean.shape, bool) if average.clipped is None else average.clipped > 0).view(np.uint8)
    return flags if of_references is None else with_reference_flags(flags, of_references)


def corrected(
    raw: RawBand, reference: BandReference | None, images: tuple[Image, Image, Flags] | None, level: float
) -> tuple[Image, Flags, Image | None]:
    """A shot's values, flags and noise, by the references' dark, white and flags. Without those, in counts."""
    average = raw.average
    if reference is None or images is None:
        return average.mean, _flags(average, None), _noise_of_mean(average)
    dark, white, of_references = images
    flags = _flags(with_flat_top(average, reference.white_variance or 0, reference.signal_counts), of_references)
    counts = average.mean
    if reference.veiling:
        counts = counts - veil_counts(counts, dark if raw.own_dark is None else raw.own_dark, reference.veiling)
        white = white - veil_counts(white, dark, reference.veiling)
    of_dark = (reference.dark_variance or 0.0) / reference.dark_frames
    of_white = (reference.white_variance or 0.0) / reference.white_frames
    values, noise = to_reflectance(
        counts,
        dark,
        white,
        flags,
        factor=reference.white_reflectance / level * (reference.exposure_ms or 1) / (raw.take.exposure_ms or 1),
        own_dark=raw.own_dark,
        variance=raw.average.variance,
        frames=raw.average.frames,
        reference_variances=(of_dark, of_white),
    )
    return values, flags, noise
