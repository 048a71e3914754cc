"""Correcting a cube after its capture."""

from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import Any

from bandrig.acquire.capture.conditions import require_fitting
from bandrig.acquire.capture.destination import require_hdf5
from bandrig.acquire.capture.result import CaptureResult, finished
from bandrig.acquire.develop.places import is_whole
from bandrig.acquire.engine.engine import same_exposure
from bandrig.acquire.engine.shots import Listener, ignore
from bandrig.acquire.rig.spec import ReferenceRules
from bandrig.acquire.store.capture_file import CaptureFile, laid_out
from bandrig.acquire.store.records import ReferenceSet, Registration
from bandrig.acquire.store.reference_store import stored_references
from bandrig.analysis.errors import InputError
from bandrig.analysis.formats.claims import claimed
from bandrig.analysis.formats.images.suffixes import HDF5_SUFFIXES
from bandrig.analysis.formats.output import PathLike, check_output, refuse_replacing
from bandrig.analysis.imported.tile import band_reflectances
from bandrig.analysis.series.threads import one_blas_thread


@one_blas_thread()
def correct(
    cube: PathLike,
    output: PathLike,
    *,
    references: PathLike | None = None,
    registration: Registration | None = None,
    white_reflectance: float | PathLike | None = None,
    force: bool = False,
    listener: Listener = ignore,
) -> CaptureResult:
    """Redo a capture's correction and verdict from its raw data, as a new file.

    Args:
        cube: A file from `capture`.
        output: The .h5 file to write.
        references: Other stored references, or "none" for counts. By default those that the cube holds.
        registration: How to align the bands, in place of the rig file's choice.
        white_reflectance: What the white tile reflects, in place of the rig file's: a number, or its certified curve.
        force: Replace `output`, once the new cube is complete.
    """
    path = check_output(require_hdf5(Path(output)), force)
    # In place, other references would cost the cube its own.
    refuse_replacing(path, [references, cube] if references else [])
    with claimed(path), ExitStack() as stack:
        if Path(cube).exists() and Path(cube).suffix.lower() not in HDF5_SUFFIXES:
            raise InputError(f"{cube} comes from other software, so it needs its own --white and --dark.")
        old = stack.enter_context(CaptureFile(Path(cube)))
        if not is_whole(old):
            old.cube.require_usable()
        changes: dict[str, Any] = {"registration": registration or old.session.registration}
        store, record = old.references, old.references.record if old.references else None
        if references == "none":
            store, record, changes["references"] = None, None, "none"
        elif references is not None:
            store, record = stack.enter_context(stored_references(references))
            _require_fitting(record, references, old)
            changes["references"] = str(Path(references).absolute())
        elif store is None:
            raise InputError(f"{cube} holds counts and no references. Give --references, or --dark and --white.")
        on_target = [band.on_target for band in (record.bands if record else ())]
        if registration == "target" and not any(
            on_target + [shot.place for shot in old.shots.find("target", 0).values()]
        ):
            raise InputError("These references were taken without a registration target. Choose scene or none.")
        if record and white_reflectance is not None:
            tiled = zip(record.bands, band_reflectances(white_reflectance, old.cube), strict=True)
            bands = tuple(
                band if kind == "transmittance" else band.model_copy(update={"white_reflectance": value})
                for (band, value), kind in zip(tiled, old.cube.kinds, strict=True)
            )
            record = record.model_copy(update={"bands": bands})
        elif white_reflectance is not None:
            raise InputError("Counts are not corrected by a white. Leave out --white-reflectance.")
        with laid_out(path, old.cube, old.session.model_copy(update=changes), old.rig_text, record) as new:
            new.inherit(old)
            if new.references and store:
                new.references.copy_from(store, record)
            result = replace(finished(new, listener, step="correct"), path=path)
            stack.close()
    return result


def _require_fitting(record: ReferenceSet, source: PathLike, file: CaptureFile) -> None:
    session, taken_s = file.session, min(take.time_s for take in map(file.take, file.bands) if take)
    # References from after the capture serve as well as those from before it.
    apart_s = abs(taken_s - record.time_s)
    # They may be of another tile.
    pairs = zip(session.conditions.bands, record.conditions.bands, strict=False)
    bands = tuple(ours.model_copy(update={"white_reflectance": theirs.white_reflectance}) for ours, theirs in pairs)
    conditions = session.conditions.model_copy(update={"bands": bands + session.conditions.bands[len(bands) :]})
    rules = ReferenceRules(max_age_h=session.max_age_h, max_temperature_change_c=session.max_temperature_change_c)
    require_fitting(record, source, conditions, record.time_s + apart_s, rules)
    for name, reference, exposure_ms in zip(file.cube.names, record.bands, file.exposures_ms, strict=True):
        if file.cube.kinds[file.cube.names.index(name)] == "reflectance" and not same_exposure(
            reference.exposure_ms, exposure_ms
        ):
            raise InputError(
                f"The references in {source} do not fit: band {name}'s exposure is {reference.exposure_ms} ms there "
                f"and {exposure_ms} ms in {file.path}. Take references with that `exposure_ms` in the rig file."
            )
