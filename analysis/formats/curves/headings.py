"""The words that people and instruments put over the columns of a table of spectra."""

import re
from collections.abc import Sequence

from bandrig.analysis.formats.curves.listing import Label

WAVE = re.compile(r"[#\W]*(wave|lambda|λ|wl\b|wvl|wellenl|longueur|longitud|lunghezza|golflengte|nanomet)", re.I)
WAVE_UNIT = re.compile(r"[\[(]?(nm|[uµμ]m|cm\^?-1|1/cm)[\])]?", re.I)
WAVE_CELL = re.compile(
    r"(?:spectral|spec|wavelength|wl|[rtwxλ])?[ _]?(?:nm)?[ _]?(\d+(?:[.,]\d+)?)[ _]?(?:nm|[uµμ]m)?", re.I
)
NAME_HEADINGS = (
    re.compile(r"(.*[ _])?(name|label)s?", re.I),
    re.compile(r"(sample|patch|colou?r|id)s?([ _].*)?", re.I),
)
UNIT_CELL = re.compile(r"[\[(].*[\])]|% ?[rt]?|[rt] ?%|-|a\.?u\.?|percent|fraction|abs|units?|", re.I)
TOTAL = re.compile(r"(grand )?(total|sum)s?:?", re.I)
_PERCENT = re.compile(r"^%|[\[(] ?%|(?<![\d ]) ?%|\bper ?cent\b", re.I)
_ABSORBANCE = re.compile(r"\W*(abs|absorbance|od|(optical )?density)\W*(a\.?u\W*)?", re.I)
_READING = re.compile(r"(dark|ref(erence)?|white|sample|scope|raw)( ?[\[(]?counts[\])]?)?|[drs]", re.I)
_RESULT = re.compile(r"p|(processed|transm|reflec|absorb|irrad).*", re.I)


def label_in(headings: Sequence[Sequence[str]]) -> Label:
    """What some row of headings says of every sample."""
    if any(all(map(_PERCENT.search, row)) for row in headings):
        return "percent"
    return "absorbance" if any(all(map(_ABSORBANCE.fullmatch, row)) for row in headings) else None


def result_among(names: Sequence[str]) -> int | None:
    """The spectrum in an export that lists the dark, reference and sample readings first, as Avantes and Jaz do."""
    *readings, last = names
    return (
        len(readings)
        if len(readings) > 1 and all(map(_READING.fullmatch, readings)) and _RESULT.fullmatch(last)
        else None
    )
