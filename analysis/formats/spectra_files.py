"""The one way in and the one way out for spectra."""

import contextlib
from pathlib import Path
from typing import get_args

import numpy as np

from bandrig.analysis.builtin import REFLECTANCE_SETS, reflectance_set
from bandrig.analysis.errors import InputError, suggest
from bandrig.analysis.formats.curves.cells import delimited_cells, workbook_cells
from bandrig.analysis.formats.curves.cgats import read_cgats, write_cgats
from bandrig.analysis.formats.curves.headings import label_in
from bandrig.analysis.formats.curves.jcamp import read_jcamp
from bandrig.analysis.formats.curves.library import read_library
from bandrig.analysis.formats.curves.listing import HIGHEST_FRACTION, Listing, Unit
from bandrig.analysis.formats.curves.table import AS_FRACTIONS, NoSpectra, SamplesIn, listing_in
from bandrig.analysis.formats.envi_header import is_envi
from bandrig.analysis.formats.output import PathLike, new_file
from bandrig.analysis.formats.reading import read_text, refusing_damage
from bandrig.analysis.formats.tables import write_table
from bandrig.analysis.spectra import Spectra

__all__ = ["SPECTRA_OUTPUTS", "SPECTRA_SUFFIXES", "SamplesIn", "Unit", "read_spectra", "save_spectra"]

SPECTRA_OUTPUTS = (".csv", ".cgats", ".txt")
SPECTRA_SUFFIXES = (*SPECTRA_OUTPUTS, ".tsv", ".xlsx", ".cxf", ".ti3", ".cie", ".sp", ".jdx")
"""The usual ones. Text is recognised by its content, whatever its name."""


def read_spectra(
    source: PathLike, *, unit: Unit | None = None, samples_in: SamplesIn | None = None, sheet: str | None = None
) -> Spectra:
    """Read a file, one curve of it (`file.csv#name`), or a built-in set by name. See docs/formats.md.

    Args:
        source: A table, workbook, spectrometer export, CGATS or CxF3 file, or ENVI spectral library.
        unit: How the values are meant, where the file leaves that open. `relative` leaves them as they are.
        samples_in: Whether a table has a sample in each row or each column, where both could be.
        sheet: The sheet of a workbook, where several hold spectra.
    """
    if unit is not None and unit not in get_args(Unit):
        raise InputError(f"There is no unit {unit!r}. {suggest(unit, get_args(Unit))}")
    text = str(source)
    # Both a file's name and a sample's may hold a #, so the longest part that exists is the file.
    for end in [len(text), *(index for index in range(len(text) - 1, 0, -1) if text[index] == "#")]:
        file, name = text[:end], text[end + 1 :] or None
        if Path(file).is_file():
            with refusing_damage(Path(file), "a file of spectra"):
                listing = _listing(Path(file), samples_in, sheet)
            return listing.spectra(file, unit, name)
        if file in REFLECTANCE_SETS:
            spectra = reflectance_set(file)
            return spectra if name is None else spectra.take([spectra.index(name)])
    if Path(text).is_dir():
        raise InputError(f"{text} is a folder, but a file of spectra is needed.")
    raise InputError(f"{text} does not exist. Check the path, or name a built-in set: {', '.join(REFLECTANCE_SETS)}.")


def _listing(path: Path, samples_in: SamplesIn | None, sheet: str | None) -> Listing:
    suffix = path.suffix.lower()
    if is_envi(path):
        return read_library(path)
    if suffix in (".xlsx", ".xlsm"):
        return _workbook(path, samples_in, sheet)
    if suffix in (".xls", ".ods", ".numbers"):
        raise InputError(f"{path} is a kind of workbook that bandrig does not read. Save it as .xlsx or .csv.")
    text = read_text(path)
    if not text.strip():
        raise InputError(f"{path} is empty. Export it again.")
    if suffix == ".cxf" or text.lstrip().startswith("<?xml"):
        from bandrig.analysis.formats.curves.cxf import read_cxf

        return read_cxf(path)
    if "BEGIN_DATA_FORMAT" in text or text.startswith(("CGATS", "CTI3", "SPECT ", "IT8.7")):
        return read_cgats(text, str(path))
    if text.lstrip().startswith("##TITLE") and "##JCAMP" in text:
        return read_jcamp(text, str(path))
    if ">>>>>Begin Processed" in text and ">>>>>End Processed" not in text:
        raise InputError(f"{path} is cut short: the line that ends its data is missing. Copy it again.")
    if sum(letter < "\t" for letter in text[:4096]) > 16:
        raise InputError(f"{path} holds no spectra that bandrig reads: it is not text. Export it as CSV.")
    return listing_in(delimited_cells(text, str(path)), str(path), samples_in)


def _workbook(path: Path, samples_in: SamplesIn | None, sheet: str | None) -> Listing:
    sheets = workbook_cells(path)
    if sheet is not None:
        if sheet not in sheets:
            raise InputError(f"{path} has no sheet named {sheet!r}. {suggest(sheet, sheets)}")
        return listing_in(sheets[sheet], str(path), samples_in)
    found = {}
    for name, cells in sheets.items():
        with contextlib.suppress(NoSpectra):
            found[name] = listing_in(cells, str(path), samples_in)
    if not found:
        raise InputError(f"{path} holds no spectra: no sheet lists wavelengths, in nm or µm, with values beside them.")
    if len(found) > 1:
        raise InputError(f"{path} has spectra on the sheets {', '.join(found)}. Choose one with --sheet.")
    return found.popitem()[1]


def _write_csv(path: Path, spectra: Spectra) -> None:
    plain = spectra.values.max() <= HIGHEST_FRACTION and label_in([spectra.names]) is None
    heading = "wavelength_nm" if plain else f"wavelength_nm {AS_FRACTIONS}"
    write_table(path, [heading, *spectra.names], np.column_stack([spectra.wavelength_nm, spectra.values.T]).tolist())


def save_spectra(spectra: Spectra, path: PathLike, *, force: bool = False) -> None:
    """Write spectra as fractions: `.csv` with one column a sample, or CGATS as `.cgats` or `.txt`."""
    if Path(path).suffix.lower() not in SPECTRA_OUTPUTS:
        raise InputError(f"Spectra cannot be written as {path}. Use .csv, or .cgats or .txt for CGATS.")
    with new_file(path, force) as staged:
        (_write_csv if staged.suffix.lower() == ".csv" else write_cgats)(staged, spectra)
