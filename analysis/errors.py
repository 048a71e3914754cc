"""The error for input that cannot be used, and the hint that goes with a misspelt name."""

from collections.abc import Iterable
from difflib import get_close_matches

from bandrig.analysis.wording import listed

_SPELLINGS = {"wavelength_nm": "wavelengths", "fwhm_nm": "band-widths", "fields": "field"}


class InputError(ValueError):
    """A file, option or array cannot be used. The message names the cause and the remedy."""

    source: object = None
    """The file whose reader raised it, if one did."""


class UnusedOption(InputError):
    """An option cannot apply to a file. `options` are their keywords."""

    def __init__(self, reason: str, *options: str) -> None:
        self.options = options
        spelt = [_SPELLINGS.get(key, key.replace("_", "-")) for key in options]
        super().__init__(f"{reason} Leave out --{' and --'.join(spelt)}." if options else reason)


class DamagedFile(InputError):
    """A file no longer holds what was written to it. `part` is the name of the band, or of what else, that fails."""

    part = ""


def suggest(word: str, choices: Iterable[str]) -> str:
    """A sentence that offers the nearest choice, or lists the choices when none is near."""
    by_folded = {choice.casefold(): choice for choice in choices}
    nearest = get_close_matches(word.casefold(), by_folded, n=1)
    if nearest:
        return f"Did you mean {by_folded[nearest[0]]!r}?"
    names = list(by_folded.values())
    return f"Choose from: {listed(names, 24)}." if names else "There is none to choose from."
