"""`bandrig stitch`."""

from dataclasses import asdict
from pathlib import Path

from bandrig.analysis.mosaic.stitching import stitch
from bandrig.analysis.wording import cube_size
from bandrig.cli.common import Force, Json, Output, progress_bar, show
from bandrig.cli.inputs import AS_STORED, CubeOptions


def command(
    tiles: list[Path],
    /,
    *,
    output: Output,
    positions: Path | None = None,
    flat: Path | None = None,
    dark: Path | None = None,
    reading: CubeOptions = AS_STORED,
    force: Force = False,
    as_json: Json = False,
) -> None:
    """Join overlapping tiles into one cube, with one placing for all bands.

    Args:
        tiles: Pictures or cubes, a folder of them, or one TIFF with several positions.
        output: The cube.
        positions: Roughly where the tiles lie: Fiji's TileConfiguration.txt, or a table with the columns name, x and
            y. Without it the layout is found from the pictures.
        flat: A picture of an even white, by which uneven light is taken out of each tile.
        dark: A picture with the lens capped, which is subtracted from each tile and from the flat.
    """
    with progress_bar() as progress:
        done = stitch(
            tiles,
            output,
            positions=positions,
            flat=flat,
            dark=dark,
            force=force,
            progress=progress,
            **reading.keywords(),
        )
    text = (
        f"{done.matched} of the {done.overlaps} overlaps of {len(done.tiles)} tiles were matched. They agree within "
        f"{done.misfit_px:.2f} px in place and {done.level_step:.1%} in level.\n"
        + f"The lens's distortion of {done.distortion_px:.1f} px was taken out.\n" * (done.distortion_px > 0)
        + f"Wrote {done.path}: {cube_size(done.shape)}."
    )
    show(as_json, asdict(done), text)
