"""`bandrig classify`."""

from pathlib import Path
from typing import Annotated, Any

from cyclopts import Parameter

from bandrig.analysis.cube import Cube
from bandrig.analysis.materials import load_classifier
from bandrig.analysis.materials.classification import classified, classifier_for
from bandrig.cli.common import Force, Json, Output
from bandrig.cli.inputs import AS_STORED, CubeOptions
from bandrig.cli.selecting import EVERYWHERE, Where, analysis_of, finish, names_in
from bandrig.report.multivariate.classify import add_classifier, write_classification
from bandrig.report.multivariate.collection import OutputFolder, write_each
from bandrig.report.multivariate.folder import Written


def command(
    cube: list[Path],
    *,
    output: Output,
    labels: list[Path] | None = None,
    model: Path | None = None,
    names: str | None = None,
    pretreat: str | None = None,
    neighbours: Annotated[bool | None, Parameter(negative="--no-neighbours")] = None,
    where: Where = EVERYWHERE,
    reading: CubeOptions = AS_STORED,
    force: Force = False,
    as_json: Json = False,
) -> int:
    """Learn classes from a few labelled regions, and give every pixel one of them, or none.

    Args:
        cube: Any cube that bandrig reads. Several get one model, and one table.
        output: The folder for the report, labels, masks, tables and model.
        labels: An image with a number from 1 for each class and 0 elsewhere, or spots from `bandrig view`. They lie on
            the first cube. Give the option again for the second cube, and so on.
        model: In place of labels, a classifier's file, or a folder that `bandrig classify` wrote.
        names: The names of an image's labels 1, 2 ..., as paper,ink.
        pretreat: What to do to each spectrum first, as for `bandrig pca`, or none. By default cross-validation chooses.
        neighbours: Whether a doubtful pixel follows those round it. By default it does if cross-validation shows doubt.
    """
    with analysis_of(cube, reading, output, force) as cubes:
        part, given = where.part(), None if model is None else load_classifier(model)
        learning = {"names": names_in(names), "pretreat": pretreat, "bands": where.bands}
        found = classifier_for(cubes, part, labels, given, neighbours, **learning)

        def write(path: Path, opened: Cube, **options: Any) -> Written:
            return write_classification(path, opened, classified(found, part, opened, options["progress"]), **options)

        read = [each / "labels.png" if each.is_dir() else each for each in labels or ()]
        to = OutputFolder(output, force, [*read, where.mask])
        written = write_each(to, "classify", "Classification", cubes, write, found, lambda f: add_classifier(f, found))
    data = {
        "labels": {name: label for label, name in found.classes.items()},
        "pretreatment": found.pretreatment.names,
        "method": found.method,
        "neighbours": found.neighbours,
        "accuracy": found.accuracy,
        "skilled": found.skilled,
        "confusion": found.confusion,
    }
    return finish(as_json, written, [written.table.text(), found.summary], data)
