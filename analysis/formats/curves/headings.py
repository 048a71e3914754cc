"""The words that people and instruments put over the columns of a table of spectra, and what they say of them."""

import re
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from bandrig.analysis.formats.curves.scale import HIGHEST_PERCENT, Label

WAVE = re.compile(r"[#\W]*(wave(?! ?n)|lambda|λ|wl\b|wvl|w$|wellenl|longueur|longitud|lunghezza|golfl|nanomet)", re.I)
WAVE_UNIT = re.compile(r"[\[(]?(nm|[uµμ]m|cm\^?-1|1/cm)[\])]?|\W*wave ?n.*|.*\bev\W*", re.I)
WAVE_CELL = re.compile(
    r"(?:spectral|spec|wavelength|wl|[rtwxλ])?[ _]?(?:nm)?[ _]?(\d+(?:[.,]\d+)?)[ _]?(?:nm|[uµμ]m)?", re.I
)
NAME_HEADINGS = (
    re.compile(r"(.*[ _])?(name|label)s?", re.I),
    re.compile(r"(sample|patch|colou?r|id)s?([ _].*)?", re.I),
)
UNIT_CELL = re.compile(r"[\[(].*[\])]|% ?[rt]?|[rt] ?%|-|a\.?u\.?|percent|fraction|abs|units?|", re.I)
NO_WAVE = re.compile(r"(time|temperature|frequency|pixel|id|angle)\b.*", re.I)
Y_UNITS = re.compile(r"\W*y[ _-]?(units?|axis|label)\W+(.*)", re.I)
TOTAL = re.compile(r"(grand )?(total|sum)s?:?", re.I)
QUANTITY = re.compile(
    r"\W*(percent )?(transmi(ssion|ttance)|refle(ctance|ction|ctivity|xion)|optical density|od|[rt](?=\W*%)|(?<=%)[rt])"
    r"\W*(percent|fraction|od|[rt])?\W*",
    re.I,
)
"""A heading that says what was measured, but not of what."""

_BRACKETS = r"( ?[\[(].*[\])])?"
# The first that is found in a heading counts. Pigments and filters have names such as CI 77007 or Neutral density 2.
_LABELS: dict[Label, str] = {
    "uncertainty": r"uncert|unsicher|incertit|\bst(an)?d?(ard)?\.? ?(dev|err)|toleran|varian[cz]|\bk ?= ?\d|confidence"
    r"|(±|\+/-)(?! ?\d)",
    "index": rf"^(#|id|(sample |row |pixel |band |channel |point )?(id|index|idx|no\.?|nr\.?|number)|pixel|channel|band"
    rf"|row|point|scan|run|wave ?number.*|.*\bev\W*|frequency|fwhm|band ?width|time|temperature){_BRACKETS}$",
    "density": rf"^(?!.*neutral).*(optical density|optische dichte|(^|[ (\[])o\.?d\.?[)\]]?$)|^(density|od){_BRACKETS}$"
    r"|^-? ?log(10)? ?\(?(1/)?[rt]\)?$",
    "absorbance": r"^\W*abs\W*(a\.?u\W*)?$|absorbance|extinktion",
    "counts": r"\b(counts?|cts|adu|dn)\W*$|^raw( data| signal)?$",
    "radiometric": r"radiance|w ?/ ?[cm]",
    "percent": r"^%|[\[(] ?%|(?<![\d ]) ?%|\bper ?cent\b",
}
_ANY_LABEL = re.compile("|".join(_LABELS.values()), re.I)
_MEASURED = re.compile(r"transm|refle|% ?[rt]\b|\b[rt] ?%", re.I)
_SPREAD = re.compile(rf"(^|[ (\[])(std|sd|se|sem|sigma|σ|err|errors?|u|u95)[.)\]]?( ?%)?{_BRACKETS}$", re.I)
_READING = re.compile(r"(dark|ref(erence)?|white|sample|scope|background|blank)( (signal|spectrum))?|[drs]", re.I)
_RESULT = re.compile(r"p|\W*(processed|transm|reflec|absorb|irrad).*", re.I)


def label_of(*headings: str) -> Label:
    """What the name of a column, or the unit under it, says of its values."""
    words = [heading.replace("_", " ") for heading in headings if heading]
    words = list(filter(_ANY_LABEL.search, words))
    found = (label for label, pattern in _LABELS.items() for word in words if re.search(pattern, word, re.I))
    return next(found, None) if words else None


def labels_of(names: Sequence[str], units: Sequence[Sequence[str]], values: NDArray[np.float64]) -> tuple[Label, ...]:
    """The label of each of a table's (sample, wavelength) curves. `units` are the other rows of headings."""
    labels = [label_of(*cells) for cells in zip(names, *units, strict=True)]

    def level(index: int) -> float:
        return float(np.median(np.abs(np.nan_to_num(values[index]))))

    # These words also name real samples, such as a "white" or a "grey std", so the numbers must agree.
    for index, name in enumerate(names):
        if index and _SPREAD.search(name.replace("_", " ")) and level(index) < max(level(index - 1), level(0)) / 2:
            labels[index] = "uncertainty"
    readings = [index for index, name in enumerate(names) if _READING.fullmatch(name)]
    exported = len(readings) == len(names) - 1 > 1 and any(map(_RESULT.fullmatch, names))
    if exported or (len(readings) < len(names) and any(level(index) > HIGHEST_PERCENT for index in readings)):
        for index in readings:
            labels[index] = "counts"
    # Beside a column that is headed only "Transmission", the others name quantities too, such as a phase.
    if any(QUANTITY.fullmatch(name) and label != "density" for name, label in zip(names, labels, strict=True)):
        for index, name in enumerate(names):
            if labels[index] in (None, "percent") and not (QUANTITY.fullmatch(name) or _MEASURED.search(name)):
                labels[index] = "other"
    return tuple(labels)


def is_plain_name(name: str) -> bool:
    """Whether a name says nothing of its values, so that a table that has it reads back as it was written."""
    patterns = (_SPREAD.search, _RESULT.fullmatch, QUANTITY.fullmatch, TOTAL.fullmatch)
    return label_of(name) is None and not any(found(name.replace("_", " ")) for found in patterns)
