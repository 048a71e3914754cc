"""From raw bands to a cube and its verdict. A capture, a resume, a retake and `correct` all end here."""

from dataclasses import replace

import numpy as np

from bandrig.acquire.checks.evidence import Evidence
from bandrig.acquire.checks.grading import worst
from bandrig.acquire.checks.judging import judge
from bandrig.acquire.events import Event, Listener
from bandrig.acquire.run.aligning import Aligner
from bandrig.acquire.run.drift import lamp_level, patch_level
from bandrig.acquire.store.capture_file import CaptureFile, RawBand
from bandrig.acquire.store.records import BandReference, BandResult
from bandrig.analysis.averaging import Average
from bandrig.analysis.correction import Flags, Image, to_reflectance
from bandrig.analysis.flags import Flag
from bandrig.analysis.registration import Alignment
from bandrig.analysis.sampling import sample, thumbnail


class Developer:
    """Develops a file's bands, in their order."""

    def __init__(self, file: CaptureFile) -> None:
        self._file = file
        # Counts stay as the camera gave them.
        self._aligner = Aligner(file.references is not None and file.session.registration != "none")
        self._evidence: list[Evidence] = []

    def develop(self, band: int, raw: RawBand | None = None) -> None:
        """Correct, align and store the next band. Without `raw`, it is read from the file."""
        assert band == len(self._evidence)
        file, raw = self._file, raw or self._file.raw(band)
        average, reference, in_patch, level = raw.average, None, None, 1.0
        clipped = np.zeros(average.mean.shape, bool) if average.clipped is None else average.clipped > 0
        flags = clipped.view(np.uint8)
        if file.references and (record := file.references.record):
            reference, (dark, white, of_references) = record.bands[band], file.references.images(band)
            # A hot pixel is mended, so whether it clipped does not matter.
            flags = np.where(of_references == Flag.MENDED.value, of_references, flags | of_references)
            in_patch = patch_level(file.session.white_patch, raw, dark, white) if file.session.white_patch else None
            level = lamp_level(raw.take, reference, in_patch)
            values, noise = _corrected(raw, reference, dark, white, flags, level)
        else:
            values, noise = average.mean, _noise_of_mean(average)
        on_target = (
            Alignment(reference.placement[:2], reference.placement[2]) if reference and reference.placement else None
        )
        too_bright = np.count_nonzero(flags & (Flag.CLIPPED | Flag.GLARE).value) / flags.size
        values, flags, noise, placed = self._aligner.aligned(values, flags, noise, on_target)
        file.write_band(band, values, flags, noise)

        unit = 1 if reference else file.session.conditions.full_scale
        sampled = sample(values) / unit
        unflagged = np.where(sample(flags) == 0, sampled, np.nan)
        spread = None if noise is None else sample(noise) / unit
        self._evidence.append(
            Evidence(
                raw.take,
                reference,
                thumbnail(sampled),
                thumbnail(unflagged),
                spread if spread is None else thumbnail(spread),
                too_bright,
                in_patch,
                level,
                placed,
            )
        )

    def reread_takes(self) -> bool:
        """Take note of amended takes. False if they call for another correction, and so for a new developer."""
        self._evidence = [replace(each, take=self._file.take(i) or each.take) for i, each in enumerate(self._evidence)]
        return all(
            each.reference and lamp_level(each.take, each.reference, each.in_patch) == each.lamp_level
            for each in self._evidence
        )

    def results(self) -> tuple[BandResult, ...]:
        """The verdict on each band. All must have been developed."""
        references = self._file.references.record if self._file.references else None
        return judge(self._file.session, references, self._file.cube.optics, self._evidence)

    def finish(self) -> None:
        """Store the verdict, and call the file complete."""
        results = self.results()
        self._file.finish(results, worst(result.verdict for result in results))


def developed(file: CaptureFile, listener: Listener) -> Developer:
    """Develop all of a file's bands from its raw data."""
    developer = Developer(file)
    for band, name in enumerate(file.cube.names):
        developer.develop(band)
        listener(Event("correcting", name, band + 1, len(file.bands)))
    return developer


def _noise_of_mean(average: Average) -> Image | None:
    if average.variance is None:
        return None
    noise = average.variance * np.float32(1 / average.frames)
    return np.asarray(np.sqrt(noise, out=noise))


def _corrected(
    raw: RawBand, reference: BandReference, dark: Image, white: Image, flags: Flags, level: float
) -> tuple[Image, Image | None]:
    of_dark = (reference.dark_variance or 0.0) / reference.dark_frames
    of_white = (reference.white_variance or 0.0) / reference.white_frames
    return to_reflectance(
        raw.average.mean,
        dark,
        white,
        flags,
        factor=reference.white_reflectance / level,
        own_dark=raw.own_dark,
        variance=raw.average.variance,
        frames=raw.average.frames,
        reference_variances=(of_dark, of_white),
    )
