"""Where a cube's report goes."""

from pathlib import Path

from bandrig.analysis.formats.output import check_output

MARK = b'<meta name="generator" content="bandrig capture">'


def _is_ours(path: Path) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return MARK in file.read(1024)


def report_beside(cube: Path, force: bool) -> Path:
    """The cube's name with .html. An earlier capture's report would be out of date, but any other page is kept."""
    path = cube.with_suffix(".html")
    return check_output(path, force or _is_ours(path))


def drop_report_beside(cube: Path) -> None:
    """Delete the report of the capture that this cube has replaced."""
    if _is_ours(path := cube.with_suffix(".html")):
        path.unlink()
