"""JCAMP-DX with plain numbers, as Ocean Optics and other spectrometers export it."""

import math
import re
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from bandrig.analysis.errors import InputError
from bandrig.analysis.formats.curves.cells import number_in
from bandrig.analysis.formats.curves.headings import label_of
from bandrig.analysis.formats.curves.listing import Listing
from bandrig.analysis.formats.wavelengths import in_nm

MAX_BYTES = 8 << 20
_TABLES = ("XYDATA", "XYPOINTS")
# A sign may stand in for the space before a number.
_NUMBER = r"[+-]?(?:\d+(?:{0}\d*)?|{0}\d+)(?:[eE][+-]\d+)?"


def read_jcamp(text: str, source: str) -> Listing:
    """The one spectrum of a file. Of several blocks, the processed one: the others are its dark and its reference."""
    if len(text) > MAX_BYTES:
        raise InputError(f"{source} is larger than the {MAX_BYTES >> 20} MB that JCAMP-DX may have. Export it as CSV.")
    blocks: list[dict[str, str]] = [{}]
    for record in re.split(r"^[ \t]*##", re.sub(r"\$\$.*", "", text), flags=re.M)[1:]:
        key, _, value = record.partition("=")
        if (key := re.sub(r"[\s/_-]", "", key).upper()) == "TITLE":
            blocks.append({})
        blocks[-1][key] = value.strip()
    blocks = [block for block in blocks if block.keys() & _TABLES]
    blocks = [block for block in blocks if "PROCESSED" in block.get("TITLE", "").upper()] or blocks
    if len(blocks) != 1:
        raise InputError(f"{source} is JCAMP-DX with {len(blocks)} tables of points. Export one spectrum to a file.")
    block = blocks[0]
    if "END" not in block:
        raise InputError(f"{source} is cut short: it has no ##END= line. Copy it again.")
    x, y = _points(block, source)
    if (nm := in_nm(x, block.get("XUNITS", ""))) is None:
        raise InputError(f"{source} holds no spectra: its x values are not wavelengths.")
    return Listing(nm, y[None], (Path(source).stem,), labels=(label_of(block.get("YUNITS", "")),))


def _points(block: dict[str, str], source: str) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    form, _, table = next(block[key] for key in _TABLES if key in block).partition("\n")
    # Some locales write "176,36, 32822,795".
    number = re.compile(_NUMBER.format("," if "." not in table and re.search(r"\d,\d+, ", table) else r"\."))
    if stray := re.search(r"[^\s,;]", number.sub("", table)):
        raise InputError(f"{source} is packed JCAMP-DX, or damaged: {stray[0]!r} is no number. Export it as CSV.")
    lines = [list(map(number_in, number.findall(line))) for line in table.split("\n")]
    first, last, count = (number_in(block.get(key, "")) for key in ("FIRSTX", "LASTX", "NPOINTS"))
    x_factor, y_factor = (number_in(block.get(key, "1")) for key in ("XFACTOR", "YFACTOR"))
    if "++" in form:
        y = np.array([value for line in lines for value in line[1:]])
        x = np.linspace(first, last, len(y))
    else:
        pairs = np.array([value for line in lines for value in line])
        x, y = pairs[::2] * x_factor, pairs[1::2]
    if len(x) != len(y) or not (math.isnan(count) or count == len(y)):
        raise InputError(f"{source} should have {count:g} points, but it has {len(y)}. Export it again.")
    return x, y * y_factor
