"""The folder of `bandrig classify`."""

from collections.abc import Sequence

import numpy as np

from bandrig.analysis.cube import Cube
from bandrig.analysis.formats.output import PathLike
from bandrig.analysis.materials import Classification, Classifier
from bandrig.analysis.multivariate.stored import MODEL_FILE
from bandrig.analysis.progress import Progress, silent
from bandrig.report.multivariate.classes import add_class_spectra, add_class_table, class_data, write_masks
from bandrig.report.multivariate.folder import Folder, Written, results
from bandrig.report.multivariate.images import class_palette, cube_picture
from bandrig.report.pictures import colour_table

_CONFIDENCE = colour_table("sequential")[np.arange(101) * 255 // 100]


def write_classification(
    path: PathLike,
    cube: Cube,
    result: Classification,
    *,
    inputs: Sequence[object] = (),
    force: bool = False,
    progress: Progress = silent,
) -> Written:
    """Write the report, labels, masks, tables and model of the open cube's classification."""
    model = result.model
    palette = class_palette([None] * len(model.classes), list(model.classes))
    with results(path, "classify", "Classification", cube, force, progress, inputs, model.provenance) as folder:
        thinned = np.s_[:: folder.step, :: folder.step]
        write_masks(folder, result, palette)
        folder.picture("confidence.png", result.confidence_percent, _CONFIDENCE)
        for doubt in model.doubts:
            folder.page.notice(doubt, "warn" if model.skilled else "fail")
        shown = {
            "The classes, in the colours of the spectra below. Black is none of these": palette[result.labels[thinned]],
            "Confidence, from 0 (violet) to 100% (yellow)": _CONFIDENCE[result.confidence_percent[thinned]],
        }
        folder.show(cube_picture(cube, folder.preview) | shown)
        add_class_table(folder, result)
        add_class_spectra(folder, result, palette)
        add_classifier(folder, model)
    return Written(result.table, class_data(result))


def add_classifier(folder: Folder, model: Classifier) -> None:
    """Save the model, and add its choices and its confusion table."""
    model.save(folder.file(MODEL_FILE))
    folder.page.heading("The classifier")
    folder.page.text(
        f"{model.summary} Each row of the table holds a class's labelled pixels, as they were classified when their "
        "region was left out, and without the help of their neighbours."
    )
    names = list(model.classes.values())
    rows = ([name, 100 * right, *row] for name, right, row in zip(names, model.recall, model.confusion, strict=True))
    folder.table("confusion.csv", ["True class", "% right", *names], rows)
