"""Making checks, and combining them into a verdict."""

from collections.abc import Iterable

from bandrig.acquire.store.records import Check
from bandrig.analysis.cube import Verdict


def worst(results: Iterable[str]) -> Verdict:
    """The verdict over some results. What was not checked counts for nothing."""
    found = set(results)
    return "fail" if "fail" in found else "warn" if "warn" in found else "pass"


def unchecked(name: str, needs: str) -> Check:
    """A check that lacked its evidence."""
    return Check(name=name, result="not checked", detail=f"It needs {needs}.")


def passed(name: str, detail: str) -> Check:
    """A check that found nothing wrong."""
    return Check(name=name, result="pass", detail=detail)


def graded(name: str, figure: float, limits: tuple[float, float], detail: str, remedy: str) -> Check:
    """A check of a figure against the `limits` past which it warns and fails. `detail` states the figure."""
    if figure <= limits[0]:
        return passed(name, detail)
    return Check(name=name, result="warn" if figure <= limits[1] else "fail", detail=detail, remedy=remedy)


def grouped(checks: Iterable[tuple[str, Iterable[Check]]], results: tuple[str, ...]) -> list[tuple[list[str], Check]]:
    """The checks with these results, each once with the names of all the bands that share it."""
    bands: dict[Check, list[str]] = {}
    for name, of_band in checks:
        for check in of_band:
            if check.result in results:
                bands.setdefault(check, []).append(name)
    return sorted(((names, check) for check, names in bands.items()), key=lambda each: results.index(each[1].result))
