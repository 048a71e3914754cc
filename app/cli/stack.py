"""`bandrig stack`."""

from dataclasses import asdict
from pathlib import Path

from bandrig.analysis.relief.stacking import stack
from bandrig.cli.common import Force, Json, Output, progress_bar, show
from bandrig.cli.inputs import AS_STORED, CubeOptions


def command(
    planes: list[Path],
    /,
    *,
    output: Output,
    step_um: float | None = None,
    reading: CubeOptions = AS_STORED,
    force: Force = False,
    as_json: Json = False,
) -> None:
    """Merge a focus stack into one sharp cube, by one depth map for all bands.

    Args:
        planes: Pictures or cubes in the order of their focus, a folder of them, or one TIFF with z slices.
        output: The cube. An .h5 file also gets the heights.
        step_um: How much higher each plane is focused than the one before. Without it, heights are in planes.
    """
    with progress_bar() as progress:
        done = stack(planes, output, step_um=step_um, force=force, progress=progress, **reading.keywords())
    unit, (low, high) = "µm" if done.unit == "um" else done.unit, done.height_range
    lines = [
        f"The surface lies from {low:.1f} to {high:.1f} {unit} from the first of {done.planes} planes. That was "
        f"measured on {done.measured_share:.0%} of the picture, and filled in elsewhere.",
        f"The picture slid by {done.slide_px:.1f} px over the stack.",
    ]
    if len(done.focus_offsets) > 1:
        lines.append(f"The bands focus at {', '.join(f'{each:+.1f}' for each in done.focus_offsets)} {unit}.")
    show(as_json, asdict(done), "\n".join([*lines, f"Wrote {done.path}."]))
