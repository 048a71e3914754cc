"""Where a cube's report goes."""

from pathlib import Path

from bandrig.analysis.formats.output import check_output

MARK = b'<meta name="generator" content="bandrig capture">'


def report_beside(cube: Path, force: bool) -> Path:
    """The cube's name with .html. An earlier capture's report would be out of date, but any other page is kept."""
    path, ours = cube.with_suffix(".html"), False
    if path.is_file():
        with path.open("rb") as file:
            ours = MARK in file.read(1024)
    return check_output(path, force or ours)
