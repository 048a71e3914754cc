"""`bandrig compare`."""

from contextlib import ExitStack
from dataclasses import asdict
from pathlib import Path

from bandrig.analysis.errors import InputError
from bandrig.cli.common import Force, Json, Output, progress_bar, show
from bandrig.cli.inputs import AS_STORED, CubeOptions
from bandrig.report.comparing import compare


def command(
    *cubes: Path,
    output: Output,
    least_percent: float = 1.0,
    standard: str | None = None,
    labels: Path | None = None,
    spot: tuple[str, ...] = (),
    unmoved: bool = False,
    reading: CubeOptions = AS_STORED,
    force: Force = False,
    as_json: Json = False,
) -> None:
    """Align cubes of one object, and map what changed from the first to the last.

    Args:
        cubes: BEFORE and AFTER, or a whole series, whose regions are then plotted against time and light.
        output: The folder for the report, the difference and the tables.
        least_percent: The least change of a band that is marked, however sure it is.
        standard: A region of the first cube that cannot have changed, as 0:20,0:40. Later cubes are scaled to match it.
        labels: The regions to follow, as an image or the folder that `segment` or `classify` wrote. By default they
            are the largest patches of change.
        spot: In place of labels, a box such as leaf=100:120,300:320. Repeat it for more.
        unmoved: Do not align: the object surely stayed where it was.
    """
    if len(cubes) < 2:
        raise InputError("A comparison needs two cubes or more: bandrig compare BEFORE AFTER -o FOLDER.")
    with ExitStack() as stack, progress_bar() as progress:
        before, *later = (stack.enter_context(reading.open(path)) for path in cubes)
        result = compare(
            before,
            later,
            output,
            least_percent=least_percent,
            standard=standard,
            labels=labels,
            spots=spot,
            unmoved=unmoved,
            force=force,
            progress=progress,
        )
    placing = result.placing
    data = {key: getattr(placing, key) for key in ("turn_deg", "zoom", "uncertainty_px")}
    data |= {key: getattr(result, key) for key in ("changed_share", "changed_mm2", "report")}
    data |= {"bands": [asdict(each) for each in result.bands], "regions": [asdict(each) for each in result.regions]}
    show(as_json, data, f"{result}\nWrote {result.report}.")
