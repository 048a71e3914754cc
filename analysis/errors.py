"""The error for input that cannot be used, and the hint that goes with a misspelt name."""

from collections.abc import Iterable
from difflib import get_close_matches


class InputError(ValueError):
    """A file, option or array cannot be used. The message names the cause and the remedy."""


class DamagedFile(InputError):
    """A file no longer holds what was written to it."""


def suggest(word: str, choices: Iterable[str]) -> str:
    """A sentence that offers the nearest choice, or lists the choices when none is near."""
    by_folded = {choice.casefold(): choice for choice in choices}
    nearest = get_close_matches(word.casefold(), by_folded, n=1)
    if nearest:
        return f"Did you mean {by_folded[nearest[0]]!r}?"
    names = list(by_folded.values())
    more = f" and {len(names) - 24} more" if len(names) > 24 else ""
    return f"Choose from: {', '.join(names[:24])}{more}." if names else "There is none to choose from."
