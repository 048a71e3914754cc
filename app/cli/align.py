"""`bandrig align`."""

from dataclasses import asdict
from pathlib import Path

from bandrig.analysis.registration.cubes import align
from bandrig.analysis.registration.placing import band_label
from bandrig.cli.common import Force, Json, Output, progress_bar, show, text_table
from bandrig.cli.inputs import AS_STORED, CubeOptions

_COLUMNS = ["Band", "Down, px", "Right, px", "Scale, %", "Turn, °", "Radial, px", "Within, px", "By"]
_REPORTED = ("alignment", "basis", "through", "uncertainty_px", "edge_uncertainty_px", "residual_px", "shadowed")


def command(
    cube: Path,
    *,
    output: Output,
    reference: str | None = None,
    target: Path | None = None,
    reading: CubeOptions = AS_STORED,
    force: Force = False,
    as_json: Json = False,
) -> None:
    """Lay the bands of a cube from other software on each other.

    Args:
        cube: A cube in any format, or a folder of band images.
        output: The cube to write, in any format of `bandrig convert`.
        reference: The name or wavelength of the band that stays put. By default, the first.
        target: A cube of a flat target through the same optics. It places the bands that the scene cannot.
    """
    with progress_bar() as progress:
        done = align(
            cube, output, reference=reference, target=target, force=force, progress=progress, **reading.keywords()
        )
    rows, bands = [], []
    for name, placed in done.bands.items():
        moved = placed.alignment
        figures = *moved.shift_px, 100 * (moved.scale - 1), moved.rotation_deg, moved.radial_px
        by = placed.through if placed.basis == "scene" else placed.basis
        within = "-" if placed.basis == "nothing" else f"{placed.edge_uncertainty_px:.2f}"
        rows.append([name, *(f"{each:z.2f}" for each in figures), within, by])
        bands.append({"name": name, "aligned": placed.aligned} | {key: asdict(placed)[key] for key in _REPORTED})
    count = sum(placed.aligned for placed in done.bands.values())
    summary = f"Wrote {output}. {count} of {len(rows)} bands lie within 0.3 px of {band_label(done.reference)}."
    if done.findings and not target:
        summary += " A --target would place the others."
    data = {"output": output, "reference": done.reference, "bands": bands, "findings": done.findings}
    show(as_json, data, f"{text_table(_COLUMNS, rows)}\n{summary}")
