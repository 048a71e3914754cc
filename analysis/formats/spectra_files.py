"""The one way in and the one way out for spectra."""

import contextlib
import logging
from dataclasses import replace
from pathlib import Path
from typing import get_args

import numpy as np
from numpy.typing import NDArray

from bandrig.analysis.errors import InputError, suggest
from bandrig.analysis.formats.curves.cells import delimited_cells, workbook_cells
from bandrig.analysis.formats.curves.cgats import read_cgats, write_cgats
from bandrig.analysis.formats.curves.headings import is_plain_name
from bandrig.analysis.formats.curves.jcamp import read_jcamp
from bandrig.analysis.formats.curves.library import read_library
from bandrig.analysis.formats.curves.listing import Listing
from bandrig.analysis.formats.curves.scale import HIGHEST_FRACTION, SamplesIn, Unit
from bandrig.analysis.formats.curves.table import AS_FRACTIONS, NoSpectra, listing_in
from bandrig.analysis.formats.envi_header import is_envi
from bandrig.analysis.formats.output import PathLike, new_file
from bandrig.analysis.formats.reading import read_text, refuse_unused, refusing_damage
from bandrig.analysis.formats.sidecar import read_sidecar, sidecar_of, write_sidecar
from bandrig.analysis.formats.tables import write_table
from bandrig.analysis.formats.wavelengths import Nanometres, nanometres
from bandrig.analysis.provenance import Provenance
from bandrig.analysis.spectral.builtin import REFLECTANCE_SETS, reflectance_set
from bandrig.analysis.spectral.spectra import Spectra

__all__ = ["SPECTRA_OUTPUTS", "SPECTRA_SUFFIXES", "SamplesIn", "Unit", "read_spectra", "save_spectra"]

log = logging.getLogger(__name__)

SPECTRA_OUTPUTS = (".csv", ".cgats", ".txt")
SPECTRA_SUFFIXES = (*SPECTRA_OUTPUTS, ".tsv", ".xlsx", ".cxf", ".ti3", ".cie", ".sp", ".jdx")
"""The usual ones. Text is recognised by its content, whatever its name."""


def read_spectra(
    source: PathLike,
    *,
    unit: Unit | None = None,
    samples_in: SamplesIn | None = None,
    sheet: str | None = None,
    wavelength_nm: Nanometres | None = None,
) -> Spectra:
    """Read a file, one curve of it (`file.csv#name`), or a built-in set by name. See docs/formats.md.

    Args:
        source: A table, workbook, spectrometer export, CGATS or CxF3 file, or ENVI spectral library.
        unit: How the values are meant, where the file leaves that open. `relative` leaves them as they are.
        samples_in: Whether a table has a sample in each row or each column, where both could be.
        sheet: The sheet of a workbook, where several hold spectra.
        wavelength_nm: The wavelengths, for a table that has none or in place of the file's.
    """
    for word, given, choices in (("unit", unit, get_args(Unit)), ("layout", samples_in, get_args(SamplesIn))):
        if given is not None and given not in choices:
            raise InputError(f"There is no {word} {given!r}. {suggest(given, choices)}")
    text, nm = str(source), nanometres(wavelength_nm)
    # Both a file's name and a sample's may hold a #, so the longest part that exists is the file.
    for end in [len(text), *(index for index in range(len(text) - 1, 0, -1) if text[index] == "#")]:
        file, name = text[:end], text[end + 1 :] or None
        if Path(file).is_file():
            with refusing_damage(Path(file), "a file of spectra"):
                return _on_grid(_listing(Path(file), samples_in, sheet, nm), nm, file).spectra(file, unit, name)
        if file in REFLECTANCE_SETS:
            scale = None if unit in ("fraction", "relative") else unit
            refuse_unused(f"{file} is built in.", unit=scale, samples_in=samples_in, sheet=sheet, wavelength_nm=nm)
            spectra = reflectance_set(file)
            return spectra if name is None else spectra.take([spectra.index(name)])
    if Path(text).is_dir():
        raise InputError(f"{text} is a folder, but a file of spectra is needed.")
    raise InputError(f"{text} does not exist. Check the path, or name a built-in set: {', '.join(REFLECTANCE_SETS)}.")


def _on_grid(listing: Listing, nm: NDArray[np.float64] | None, source: str) -> Listing:
    if nm is not None and len(nm) != len(listing.wavelength_nm):
        raise InputError(
            f"{source} has {len(listing.wavelength_nm)} wavelengths, but --wavelengths gives {len(nm)}. That option "
            "replaces them, and does not resample."
        )
    return listing if nm is None else replace(listing, wavelength_nm=nm)


def _listing(path: Path, samples_in: SamplesIn | None, sheet: str | None, nm: NDArray[np.float64] | None) -> Listing:
    suffix = path.suffix.lower()
    if suffix in (".xlsx", ".xlsm"):
        return _workbook(path, samples_in, sheet, nm)
    if suffix in (".xls", ".ods", ".numbers"):
        raise InputError(f"{path} is a kind of workbook that bandrig does not read. Save it as .xlsx or .csv.")
    refuse_unused(f"{path} is no workbook.", sheet=sheet)
    text = "" if is_envi(path) else _text(path)
    if (listing := _fixed_layout(path, text)) is not None:
        refuse_unused(f"The format of {path} says where its samples are.", samples_in=samples_in)
        return listing
    cells, irradiance = delimited_cells(text, str(path)), "Irradiance File" in text[:100]
    del text
    listing = listing_in(cells, str(path), samples_in, nm)
    if irradiance:
        listing = replace(listing, labels=tuple(label or "radiometric" for label in listing.labels))
    return replace(listing, provenance=_past(path))


def _past(path: Path) -> Provenance:
    values = read_sidecar(path)
    past = Provenance.from_dict(values.get("provenance"))
    if values.get("rewritten") and past.verdict:
        log.warning("%s has changed since bandrig wrote it, so its verdict no longer holds.", path)
    return past.rewritten() if values.get("rewritten") else past


def _text(path: Path) -> str:
    text = read_text(path)
    if not text or text.isspace():
        raise InputError(f"{path} is empty. Export it again.")
    head = text[:4096]
    if 3 * head.count("\0") > len(head) or sum("\0" < letter < "\t" for letter in head) > 16:
        raise InputError(
            f"{path} holds no spectra that bandrig reads: it is not text in UTF-8. Save it as CSV in UTF-8."
        )
    if ">>>>>Begin Processed" in text and ">>>>>End Processed" not in text:
        raise InputError(f"{path} is cut short: the line that ends its data is missing. Copy it again.")
    return text


def _fixed_layout(path: Path, text: str) -> Listing | None:
    """The curves of a format that is no free table."""
    start = text[:4096].lstrip()
    if not text:
        return read_library(path)
    if path.suffix.lower() == ".cxf" or start.startswith("<?xml"):
        from bandrig.analysis.formats.curves.cxf import read_cxf

        return read_cxf(path)
    # Some programs put a plain table under the first line of CGATS.
    if "BEGIN_DATA" in text:
        return read_cgats(text, str(path))
    return read_jcamp(text, str(path)) if start.startswith("##TITLE") and "##JCAMP" in text else None


def _workbook(path: Path, samples_in: SamplesIn | None, sheet: str | None, nm: NDArray[np.float64] | None) -> Listing:
    sheets = workbook_cells(path)
    if sheet is not None:
        if sheet not in sheets:
            raise InputError(f"{path} has no sheet named {sheet!r}. {suggest(sheet, sheets)}")
        return listing_in(sheets[sheet], str(path), samples_in, nm)
    found = {}
    for name, cells in sheets.items():
        with contextlib.suppress(NoSpectra):
            found[name] = listing_in(cells, str(path), samples_in, nm)
    if not found:
        raise InputError(f"{path} holds no spectra: no sheet lists wavelengths, in nm or µm, with values beside them.")
    if len(found) > 1:
        raise InputError(f"{path} has spectra on the sheets {', '.join(found)}. Choose one with --sheet.")
    return found.popitem()[1]


def _write_csv(path: Path, spectra: Spectra) -> None:
    plain = spectra.values.max() <= HIGHEST_FRACTION and all(map(is_plain_name, spectra.names))
    heading = "wavelength_nm" if plain else f"wavelength_nm {AS_FRACTIONS}"
    write_table(path, [heading, *spectra.names], np.column_stack([spectra.wavelength_nm, spectra.values.T]).tolist())
    if past := spectra.provenance.to_dict():
        write_sidecar(path, {"provenance": past})


def save_spectra(spectra: Spectra, path: PathLike, *, force: bool = False) -> None:
    """Write spectra as fractions: `.csv` with one column a sample, or CGATS as `.cgats` or `.txt`."""
    if Path(path).suffix.lower() not in SPECTRA_OUTPUTS:
        raise InputError(f"Spectra cannot be written as {path}. Use .csv, or .cgats or .txt for CGATS.")
    with new_file(path, force) as staged:
        (_write_csv if staged.suffix.lower() == ".csv" else write_cgats)(staged, spectra)
    # The past of the table that this one replaced is not its own.
    if force and read_sidecar(Path(path)).get("rewritten"):
        sidecar_of(Path(path)).unlink()
