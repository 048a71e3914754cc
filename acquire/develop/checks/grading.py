"""Making checks, and combining them into a verdict."""

from collections.abc import Iterable, Mapping

from bandrig.acquire.store.records import Check
from bandrig.analysis.wording import listed


def unchecked(name: str, needs: str) -> Check:
    """A check that lacked its evidence."""
    return Check(name=name, result="not checked", detail=f"It needs {needs}.")


def passed(name: str, detail: str) -> Check:
    """A check that found nothing wrong."""
    return Check(name=name, result="pass", detail=detail)


def warned(name: str, detail: str, remedy: str) -> Check:
    """A check that found the band usable, but worse than it should be."""
    return Check(name=name, result="warn", detail=detail, remedy=remedy)


def failed(name: str, detail: str, remedy: str) -> Check:
    """A check that found the band wrong."""
    return Check(name=name, result="fail", detail=detail, remedy=remedy)


def graded(name: str, figure: float, limits: tuple[float, float], detail: str, remedy: str) -> Check:
    """A check of a figure against the `limits` past which it warns and fails. `detail` states the figure."""
    if figure <= limits[0]:
        return passed(name, detail)
    return (warned if figure <= limits[1] else failed)(name, detail, remedy)


def grouped(checks: Mapping[str, Iterable[Check]], *results: str) -> list[tuple[list[str], Check]]:
    """For each cause with one of these results, the names of its bands and the first of their checks."""
    bands: dict[tuple[str, str, str], tuple[list[str], Check]] = {}
    for name, of_band in checks.items():
        for check in of_band:
            if check.result in results:
                bands.setdefault((check.result, check.name, check.remedy), ([], check))[0].append(name)
    return sorted(bands.values(), key=lambda each: results.index(each[1].result))


def findings(checks: Mapping[str, Iterable[Check]], *results: str) -> list[str]:
    """A line for each cause that fails or warns, or has one of these `results`, given the checks by band."""
    lines = []
    for names, check in grouped(checks, *results or ("fail", "warn")):
        bands = f"band {names[0]}" if len(names) == 1 else f"bands {', '.join(names)}; in {names[0]}"
        lines.append(f"{check.result.upper()}, {check.name}, {bands}: {check.detail} {check.remedy}")
    return lines


def unchecked_names(checks: Mapping[str, Iterable[Check]]) -> list[str]:
    """The checks that lacked their evidence, each with its bands unless that is all of them."""
    found = grouped(checks, "not checked")
    return [check.name + f" ({listed(bands, 4)})" * (len(bands) < len(checks)) for bands, check in found]
