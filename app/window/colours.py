"""The windows' colours. They stay apart for colour-blind users, and need no Qt."""

BACKGROUND, PANEL, RAISED, LINE = "#1b1b1b", "#272727", "#383838", "#4d4d4d"
"""Neutral greys: they tint no colour judgement, and throw little light on an object beside the screen."""
TEXT, MUTED = "#e8e8e8", "#a6a6a6"
ACCENT = "#56b4e9"
GOOD, WARNING, BAD = "#2fc9a0", "#f0e442", "#ff7f3f"
"""Always shown with a word or a shape as well."""

SERIES = ("#e69f00", "#56b4e9", "#009e73", "#cc79a7", "#f0e442", "#d55e00", "#0072b2", "#bbbbbb")
"""Okabe and Ito's colours, those that stand out best from a dark ground first."""


def rgba(colour: str, opacity: float = 1.0) -> tuple[int, int, int, int]:
    """`#rrggbb` as four bytes."""
    red, green, blue = bytes.fromhex(colour.removeprefix("#"))
    return red, green, blue, round(255 * opacity)
