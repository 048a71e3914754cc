"""What the window writes, apart from figures."""

from itertools import count
from pathlib import Path

import numpy as np

from bandrig.analysis.errors import InputError
from bandrig.analysis.formats.output import new_file
from bandrig.analysis.formats.sidecar import write_sidecar
from bandrig.analysis.formats.tables import write_table
from bandrig.analysis.materials import Spots
from bandrig.analysis.multivariate import Recipe, segment
from bandrig.analysis.progress import Progress, silent
from bandrig.window.view.document import Document
from bandrig.window.view.findings import Findings


def export_masks(document: Document, recipe: Recipe, folder: Path, progress: Progress = silent) -> None:
    """What `bandrig segment` writes, from every pixel of the cube, into a new folder."""
    from bandrig.report.multivariate.segment import write_segmentation

    write_segmentation(folder, document.cube, segment(document.cube, recipe, progress=progress), progress=progress)


def export_spectra(document: Document, findings: Findings, path: Path) -> None:
    """The mean and deviation of each class and spot, the selection and the region, as the window plots them."""
    probes = [(name, found.spectrum) for name, found in findings.named() if found.spectrum]
    if not probes:
        raise InputError("There is no spectrum to export. Draw a class, or a region in the image, first.")
    x, label, _ = document.spectrum_axes()
    header, columns = ["wavelength_nm" if "nm" in label else "band"], [x]
    for name, probe in probes:
        parts = {name: probe.mean, f"{name} std": probe.std}
        parts |= {f"{name} estimation std": probe.estimation} if document.calibration else {}
        header += parts
        columns += parts.values()
    calibration = document.calibration.provenance if document.calibration else None
    past = document.cube.provenance.derive("view", calibration=calibration)
    with new_file(path, force=True) as staged:
        write_table(staged, header, np.transpose(columns).tolist())
        write_sidecar(staged, {"provenance": past.to_dict()})


def rescue(drawn: Recipe | Spots, cube: Path) -> Path:
    """Save classes or spots that nobody can be asked about: beside the cube or, failing that, in the home folder."""
    try:
        return _save_new(drawn, cube.absolute().parent, cube.stem)
    except (InputError, OSError):
        return _save_new(drawn, Path.home(), cube.stem)


def _save_new(drawn: Recipe | Spots, folder: Path, stem: str) -> Path:
    path = next(path for number in count(1) if not (path := folder / f"{stem}-unsaved-{number}.yaml").exists())
    drawn.save(path)
    return path
