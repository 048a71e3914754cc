"""`bandrig characterise`."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from bandrig.acquire.rig.file import load_rig
from bandrig.acquire.tools.characterise import characterise
from bandrig.analysis.errors import InputError
from bandrig.analysis.formats.output import check_output, new_file
from bandrig.cli.common import Force, Json, RigName, progress_bar, show, text_table

_KEYS = (
    *("electrons_per_count", "electrons_per_count_error", "read_noise_e", "offset_counts", "dark_current_e_per_s"),
    *("full_scale", "saturation_counts", "capacity_e", "flaws", "simulated", "warnings"),
)


def command(
    rig: RigName,
    *,
    output: Annotated[Path | None, Parameter(name=["--output", "-o"])] = None,
    force: Force = False,
    as_json: Json = False,
) -> None:
    """Measure a rig's noise and throughput on its white tile, and write its simulated twin.

    Args:
        output: The twin's rig file, by default RIG-twin.yaml. The report goes beside it, as HTML.
    """
    file = load_rig(rig)
    output = output or Path(f"{Path(rig).stem}-twin.yaml")
    if output.suffix.lower() not in (".yaml", ".yml"):
        raise InputError(f"The twin is a rig file, so {output} must end in .yaml. The report goes beside it.")
    report = check_output(output.with_suffix(".html"), force)
    with progress_bar() as progress:
        result = characterise(file, output, force=force, progress=progress)

    from bandrig.report.characterise import figures, write_report

    with new_file(report, force) as staged:
        write_report(result, staged)
    lines = [f"{name:<16}{text}" for name, text in figures(result).items()]
    lines.append(text_table(("Band", "Electrons a ms"), ((b.name, b.electrons_per_ms) for b in result.bands)))
    data = {key: getattr(result, key) for key in _KEYS} | {
        "read_noise_resolved": result.dark.resolved,
        "linearity_error_percent": result.linearity.error_percent,
        "bands": [asdict(band) for band in result.bands],
        "twin": output,
        "report": report,
    }
    show(as_json, data, "\n".join([*lines, f"Wrote {output} and {report}."]))
