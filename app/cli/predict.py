"""`bandrig predict`."""

from pathlib import Path

from bandrig.analysis.formats.output import check_output
from bandrig.analysis.multivariate import load_model
from bandrig.cli.common import Force, Json, Output, progress_bar, show, text_table
from bandrig.cli.inputs import AS_STORED, CubeOptions
from bandrig.report.multivariate.predict import write_prediction


def command(
    cube: Path,
    *,
    model: Path,
    output: Output,
    reading: CubeOptions = AS_STORED,
    force: Force = False,
    as_json: Json = False,
) -> None:
    """Apply a saved regression model.

    Args:
        cube: Any cube with the bands and the quantity that the model was made for.
        model: A model's file, or a folder that `bandrig regress` wrote.
        output: The folder for the report, images and tables.
    """
    check_output(output, force, folder=True)
    loaded = load_model(model)
    with reading.open(cube) as opened, progress_bar() as progress:
        opened.require_usable()
        result = write_prediction(output, opened, loaded, force=force, progress=progress)
    each = result.statistics
    data = {
        "model": loaded.label,
        "images": each.names,
        "mean": each.mean,
        "std": each.std,
        "classes": result.classes,
        "flagged": each.flagged[0],
        "not_finite": each.not_finite[0],
        "report": result.report,
    }
    if result.classes:
        lines = [text_table(("y", "Pixels"), result.classes.items())]
    else:
        lines = [f"Mean {each.mean[0]:.4g}, standard deviation {each.std[0]:.4g}."]
    if each.flagged[0] or each.not_finite[0]:
        lines.append(f"{each.flagged[0]:,} pixels are flagged, and {each.not_finite[0]:,} are NaN or infinite.")
    show(as_json, data, "\n".join([*lines, f"Applied {loaded.label}.", f"Wrote {result.report}."]))
