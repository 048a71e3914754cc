"""Finding all that is damaged in a file of ours, and taking its cube nonetheless."""

import dataclasses
from pathlib import Path

import numpy as np

from bandrig.analysis.cube import Cube
from bandrig.analysis.errors import DamagedFile
from bandrig.analysis.formats.checksums import Seal, band_damage
from bandrig.analysis.formats.keepsakes import keepsake_damage
from bandrig.analysis.formats.native import cube_in, open_any_hdf5, parsing, require_stored
from bandrig.analysis.formats.reading import killable, refusing_damage
from bandrig.analysis.progress import Progress, silent


def damaged_parts(path: Path, progress: Progress = silent) -> list[DamagedFile] | None:
    """Read all of a file of ours, and give an error for each part that fails. None if it has no checksums."""
    with open_any_hdf5(path) as file, refusing_damage(path, "a file of bandrig's"):
        if sums := Seal.of(file):
            with killable():
                found = list(sums.description_damage())
            parts = {each.part for each in found}
            found += sums.image_damage(progress) if parts.isdisjoint(sums.images) else []
            found += keepsake_damage(file)
            return list({each.part: each for each in found}.values())
        if file.attrs.get("format_version") != 1 or "checksum" not in file:
            return None
        bands = np.flatnonzero(file["done"][()]) if "done" in file else range(len(file["checksum"]))
        return [error for band in bands for error in band_damage(file, int(band))]


def salvaged(path: Path) -> Cube:
    """A cube file's cube as it now is. The parts that fail their checksums become findings, and it fails."""
    findings = [f"FAIL, checksum: {each.part} was damaged or edited." for each in damaged_parts(path) or ()]
    file = open_any_hdf5(path)
    with parsing(file, path, "a cube file"):
        cube = cube_in(file, str(path), verify=False)
        require_stored(file["cube"], path)
    past = dataclasses.replace(cube.provenance, verdict="fail", findings=(*cube.provenance.findings, *findings))
    return dataclasses.replace(cube, provenance=past.derive("salvage")) if findings else cube
