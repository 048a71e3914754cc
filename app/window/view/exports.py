"""What the window writes, apart from pictures of itself."""

from itertools import count
from pathlib import Path

import numpy as np

from bandrig.analysis.errors import InputError
from bandrig.analysis.formats.output import new_file
from bandrig.analysis.formats.tables import write_table
from bandrig.analysis.multivariate import Recipe, segment
from bandrig.analysis.progress import Progress, silent
from bandrig.window.view.document import Document
from bandrig.window.view.findings import Findings


def export_masks(document: Document, recipe: Recipe, folder: Path, progress: Progress = silent) -> None:
    """What `bandrig segment` writes, from every pixel of the cube, into a new folder."""
    from bandrig.report.multivariate.segment import write_segmentation

    if folder.exists() and (folder.is_file() or any(folder.iterdir())):
        raise InputError(f"{folder} already exists. Choose another name.")
    write_segmentation(folder, document.cube, segment(document.cube, recipe, progress=progress), progress=progress)


def export_spectra(document: Document, findings: Findings, path: Path) -> None:
    """The mean and standard deviation of each class, the selection and the region, as the window plots them."""
    named = [*findings.classes.items(), ("selection", findings.selection), ("image region", findings.region)]
    probes = [(name, found.spectrum) for name, found in named if found and found.spectrum]
    if not probes:
        raise InputError("There is no spectrum to export. Draw a class, or a region in the image, first.")
    x, label, _ = document.spectrum_axes()
    header, columns = ["wavelength_nm" if "nm" in label else "band"], [x]
    for name, probe in probes:
        parts = {name: probe.mean, f"{name} std": probe.std}
        parts |= {f"{name} estimation std": probe.estimation} if document.calibration else {}
        header += parts
        columns += parts.values()
    with new_file(path, force=True) as staged:
        write_table(staged, header, np.transpose(columns).tolist())


def rescue(recipe: Recipe, cube: Path) -> Path:
    """Save classes that nobody can be asked about: beside the cube or, failing that, in the home folder."""
    try:
        return _save_new(recipe, cube.absolute().parent, cube.stem)
    except (InputError, OSError):
        return _save_new(recipe, Path.home(), cube.stem)


def _save_new(recipe: Recipe, folder: Path, stem: str) -> Path:
    path = next(path for number in count(1) if not (path := folder / f"{stem}-unsaved-{number}.yaml").exists())
    recipe.save(path)
    return path
