"""CGATS.17 text, and the dialect of it that ArgyllCMS writes (.ti3, .cie, .sp)."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from urllib.parse import quote, unquote

import numpy as np
from numpy.typing import NDArray

from bandrig.analysis.errors import InputError
from bandrig.analysis.formats.curves.cells import BATCH_CELLS, TEXT, lines_of, number_in, numbers_in, require_few_cells
from bandrig.analysis.formats.curves.listing import Listing
from bandrig.analysis.formats.curves.scale import Label
from bandrig.analysis.formats.tables import as_typed, inert
from bandrig.analysis.provenance import Provenance
from bandrig.analysis.spectral.spectra import Spectra

_TOKEN = re.compile(r'"(?:[^"]|"")*"|#.*|\S+')
_SPECTRAL_FIELD = re.compile(r"(?:SPECTRAL_?(?:NM)?|SPEC|NM|[RT])_?(\d{3,}(?:\.\d+)?)|(\d{3,}(?:\.\d+)?)_?(?:NM)?")
_PAST = "BANDRIG_PROVENANCE"
_NAME_FIELDS = ("SAMPLE_NAME", "SAMPLENAME", "NAME", "SAMPLE_LOC", "SAMPLE_ID", "SAMPLEID")


@dataclass
class _Table:
    keywords: dict[str, str]
    fields: list[str] = field(default_factory=list)
    tokens: list[str] = field(default_factory=list)
    packed: list[NDArray[Any]] = field(default_factory=list)

    def pack(self, source: str) -> None:
        self.packed.append(np.array(list(map(_unquoted, self.tokens)), TEXT))
        self.tokens.clear()
        require_few_cells(1, sum(map(len, self.packed)), source)


def _unquoted(token: str) -> str:
    return token[1:-1].replace('""', '"') if len(token) > 1 and token[0] == token[-1] == '"' else token


def _tables(text: str, source: str) -> Iterator[_Table]:
    table, section = _Table({}), ""
    for line in lines_of(text):
        tokens = [token for token in _TOKEN.findall(line) if token[0] != "#"]
        if not tokens:
            continue
        if tokens[0] in ("BEGIN_DATA_FORMAT", "END_DATA_FORMAT", "BEGIN_DATA"):
            section, tokens = tokens[0], tokens[1:]
        if section == "BEGIN_DATA" and tokens[:1] == ["END_DATA"]:
            table.pack(source)
            yield table
            table, section = _Table(dict(table.keywords)), ""
        elif section == "BEGIN_DATA":
            # Some programs separate with tabs, and leave names with spaces unquoted.
            by_tab = [cell.strip() for cell in line.strip().split("\t")]
            table.tokens += by_tab if len(tokens) != len(table.fields) == len(by_tab) else tokens
            if len(table.tokens) > BATCH_CELLS:
                table.pack(source)
        elif section == "BEGIN_DATA_FORMAT":
            table.fields += [_unquoted(token).upper() for token in tokens if token != "END_DATA_FORMAT"]
        elif len(tokens) > 1:
            table.keywords[tokens[0].upper()] = _unquoted(tokens[1])
    if section:
        raise InputError(f"{source} is cut short: it has no END_DATA line. Copy it again.")


def read_cgats(text: str, source: str) -> Listing:
    """The first table that has spectral fields."""
    fields: list[str] = []
    for table in _tables(text, source):
        if "SPECTRAL_NM" in table.fields or any(map(_SPECTRAL_FIELD.fullmatch, table.fields)):
            return _listing(table, source)
        fields = fields or table.fields
    raise InputError(
        f"{source} holds no spectra: its fields are {', '.join(fields[:12]) or 'missing'}. "
        "Measure or export it with spectral data."
    )


def _listing(table: _Table, source: str) -> Listing:
    fields, count = table.fields, sum(map(len, table.packed))
    sets = number_in(table.keywords.get("NUMBER_OF_SETS", str(count // len(fields))))
    if not count or count != sets * len(fields):
        raise InputError(
            f"{source} should have {sets:g} samples of {len(fields)} fields, but its table has {count} entries. "
            "Look for a missing line or value, or a name with spaces and no quotes."
        )
    cells = np.concatenate(table.packed).reshape(-1, len(fields))
    table.packed.clear()

    def numbers(columns: list[int]) -> NDArray[np.float64]:
        return np.concatenate(
            [numbers_in(part[:, columns]) for part in np.array_split(cells, count // BATCH_CELLS + 1)]
        )

    named = next((fields.index(key) for key in _NAME_FIELDS if key in fields), None)
    if named is not None:
        names = tuple(as_typed(cell) for cell in cells[:, named])
    else:
        names = (Path(source).stem,) if len(cells) == 1 else tuple(str(row + 1) for row in range(len(cells)))
    if "SPECTRAL_NM" in fields:
        # The standard's own form: a field for each wavelength, followed by a field for its value.
        grids = numbers([index for index, key in enumerate(fields) if key == "SPECTRAL_NM"])
        columns = [index for index, key in enumerate(fields) if key in ("SPECTRAL_DEC", "SPECTRAL_PCT")]
        if (grids != grids[0]).any():
            raise InputError(f"{source}: its samples do not all list the same wavelengths. Split the file.")
        return Listing(grids[0], numbers(columns), names, white=100.0 if "SPECTRAL_PCT" in fields else 1.0)
    found = {index: match for index, key in enumerate(fields) if (match := _SPECTRAL_FIELD.fullmatch(key))}
    grid = np.array([float(match[1] or match[2]) for match in found.values()])
    # Argyll rounds the wavelengths in its field names, and states the true ends.
    first, last = (number_in(table.keywords.get(f"SPECTRAL_{end}_NM", "")) for end in ("START", "END"))
    exact = np.linspace(first, last, len(grid))
    norm = number_in(table.keywords.get("SPECTRAL_NORM", ""))
    label: Label = "percent" if fields[next(iter(found))].startswith("SPEC_") else None
    return Listing(
        exact if (np.abs(exact - grid) <= 0.501).all() else grid,
        numbers(list(found)),
        names,
        # Any other norm belongs to a lamp, whose values are kept as they are.
        white=None if np.isnan(norm) else 100.0 if norm == 100 else 1.0,
        labels=(label,) * len(names) if label else (),
        provenance=Provenance.from_json(unquote(table.keywords.get(_PAST, ""))),
    )


def write_cgats(path: Path, spectra: Spectra) -> None:
    """Write CGATS.17 with fractions, in fields such as SPECTRAL_NM380."""
    fields = ["SAMPLE_ID", "SAMPLE_NAME"]
    fields += [f"SPECTRAL_NM{np.format_float_positional(nm, trim='-')}" for nm in spectra.wavelength_nm]
    lines = ["CGATS.17", 'ORIGINATOR\t"bandrig"', 'KEYWORD\t"SPECTRAL_NORM"', 'SPECTRAL_NORM\t"1.0"']
    if spectra.provenance.to_dict():
        lines += [f'KEYWORD\t"{_PAST}"', f'{_PAST}\t"{quote(spectra.provenance.to_json(), safe=" :,{}[]")}"']
    lines += [f"NUMBER_OF_FIELDS\t{len(fields)}", "BEGIN_DATA_FORMAT", "\t".join(fields), "END_DATA_FORMAT"]
    lines += [f"NUMBER_OF_SETS\t{len(spectra)}", "BEGIN_DATA"]
    for number, (name, values) in enumerate(zip(spectra.names, spectra.values.tolist(), strict=True), 1):
        quoted = re.sub(r"[\t\r\n]", " ", str(inert(name))).replace('"', '""')
        lines.append("\t".join([str(number), f'"{quoted}"', *map(repr, values)]))
    path.write_text("\n".join([*lines, "END_DATA", ""]), encoding="utf-8")
