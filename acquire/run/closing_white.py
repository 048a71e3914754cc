"""The white again, after the object, to see how the lamp has changed."""

import logging

from bandrig.acquire.checks.grading import findings, worst
from bandrig.acquire.engine.opening import Rig
from bandrig.acquire.events import Listener, ticker
from bandrig.acquire.exposure import set_exposure
from bandrig.acquire.run.developing import Developer, developed
from bandrig.acquire.run.drift import CREDIBLE
from bandrig.acquire.run.lamp_tests import mean_level
from bandrig.acquire.store.capture_file import CaptureFile
from bandrig.analysis.sampling import sample

log = logging.getLogger(__name__)


def with_closing_white(
    rig: Rig, file: CaptureFile, developer: Developer, level_now: float | None, listener: Listener
) -> Developer:
    """Take a closing white if one is called for, and return the developer of the corrected bands.

    `level_now` is the `lamp_level` of this sitting's takes, if it follows an earlier one.
    """
    session, wanted = file.session, rig.file.spec.drift.white_after
    if wanted is None:
        # The white is at hand if the references were taken for this object.
        wanted = session.references == "own" and session.white_patch is None
    takes = [take for index in file.bands if (take := file.take(index))]
    record = file.references.record if file.references else None
    if not (wanted and file.references and record) or all(take.closing_white or take.lamp_level for take in takes):
        return developer

    # The white takes the object's place, so whatever can be said must be said now.
    results = developer.results()
    if worst(result.verdict for result in results) == "fail":
        return developer
    if rig.attended and not rig.simulated:
        for line in findings({result.name: result.checks for result in results}):
            log.warning("Before you move the object: %s", line)

    rig.place("white")
    closing = []
    for index, (band, reference) in enumerate(zip(rig.file.spec.bands, record.bands, strict=True)):
        rig.select(band)
        set_exposure(rig, reference.exposure_ms)
        with rig.lighting.lit(band):
            level, _ = mean_level(rig, reference.dark_frames, ticker(listener, "closing white", band.name))
        signal_counts = level - float(sample(file.references.read("dark", index)).mean())
        closing.append((signal_counts / max(reference.signal_counts, 1), rig.now_s()))
    for index, take in enumerate(takes):
        changes: dict[str, object] = {"closing_white": closing[index]}
        if level_now is not None and abs(closing[index][0] - 1) <= CREDIBLE:
            # This white belongs to the present sitting. The earlier ones are known only relative to that.
            changes["lamp_level"] = closing[index][0] * (take.lamp_level or 1) / level_now
        file.write_take(index, take.model_copy(update=changes))
    return developer if developer.reread_takes() else developed(file, listener)
