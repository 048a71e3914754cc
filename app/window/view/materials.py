"""What the window has found out about the materials: the models behind its pictures, and its tables."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from bandrig.analysis.errors import InputError
from bandrig.analysis.materials import Classifier, MixtureModel, Spots, classify, measure_spots
from bandrig.analysis.materials.areas import Area
from bandrig.analysis.materials.classification import NONE_OF_THESE, classified
from bandrig.analysis.materials.matching import MatchOptions, matched
from bandrig.analysis.materials.measuring import measure
from bandrig.analysis.materials.ranking import Matcher
from bandrig.analysis.materials.unmixing import Amounts, Mixing, mixture_model
from bandrig.analysis.multivariate.collection import cubes_of
from bandrig.analysis.multivariate.selection import Bands, ChosenPixels, Selection
from bandrig.analysis.multivariate.tables import Table
from bandrig.analysis.progress import Progress
from bandrig.analysis.wording import listed
from bandrig.window.view.document import ComponentOptions, Document
from bandrig.window.view.findings import Findings


@dataclass(frozen=True, eq=False)
class MaterialModels:
    """The latest of each kind of model, and the `table` of the latest of all.

    Attributes:
        commonest: The labels that the library gave to pixels, the commonest first.
        limit: The residual above which a pixel is no mixture.
        write: Called as `write(folder, progress=)`, it writes the folder of the command behind `table`.
    """

    classifier: Classifier | None = None
    matcher: Matcher | None = None
    commonest: tuple[int, ...] = ()
    mixture: MixtureModel | None = None
    limit: float = 0.0
    table: Table | None = None
    write: Callable[..., object] | None = None


Change = dict[str, Any]
"""The fields of `MaterialModels` that a job has found anew."""


def learn(document: Document, spots: Spots, how: ComponentOptions, progress: Progress) -> Change:
    """Classify the cube from its spots, as `bandrig classify` does."""
    if len(spots.names) < 2:
        raise InputError("Classifying needs spots of two names or more. Draw each in the image, and press K.")
    result = classify(document.cube, spots, bands=how.bands, pretreat=how.pretreat, progress=progress)
    model, own = result.model, result.table
    rows = [(*row, right) for row, right in zip(own.rows, [*(100 * model.recall), None], strict=True)]

    def write(folder: Path, progress: Progress) -> None:
        from bandrig.report.multivariate.classify import write_classification

        write_classification(
            folder, document.cube, classified(model, ChosenPixels(), document.cube, progress), progress=progress
        )

    return {"classifier": model, "table": Table(model.summary, (*own.header, "% right"), rows), "write": write}


def name_pixels(document: Document, library: Path, bands: Bands, progress: Progress) -> Change:
    """Match every pixel with a library, as `bandrig match` does."""
    from bandrig.report.multivariate.match import write_matches

    result = matched(MatchOptions(library, bands=bands), document.cube, progress)
    names = result.matcher.library.names
    return {
        "matcher": result.matcher,
        "commonest": tuple(names.index(name) + 1 for name in result.doubts),
        "table": replace(result.table, caption=f"Each pixel's best match in {library.name}."),
        "write": partial(write_matches, cube=document.cube, result=result),
    }


def separate(document: Document, endmembers: Spots | int, mixing: Mixing, bands: Bands, progress: Progress) -> Change:
    """Unmix the cube into its spots' spectra, or into so many endmembers, as `bandrig unmix` does."""
    from bandrig.report.multivariate.unmix import write_unmixing

    cube = document.cube
    with cubes_of(cube, None, progress) as cubes:
        if isinstance(endmembers, int):
            model = mixture_model(cubes, ChosenPixels(), None, endmembers, mixing, True, bands)
        elif len(endmembers.names) < 2:
            raise InputError("Unmixing into spots needs two or more. Draw each in the image, and press K.")
        else:
            spectra = np.array([each.mean for each in measure_spots(cube, endmembers).spots.values()])
            model = replace(
                mixture_model(cubes, ChosenPixels(), spectra, None, mixing, True, bands), names=tuple(endmembers.names)
            )
    amounts = Amounts.of(model, ChosenPixels().of(cube, model.bands), model.layer(cube), progress)
    write = partial(write_unmixing, cube=cube, model=model)
    return {"mixture": model, "limit": amounts.limit, "table": amounts.table, "write": write}


def describe(document: Document, findings: Findings, matcher: Matcher | None) -> Table:
    """The colour of each spot and class, the selection and the region, and with a library what each is like."""
    selection, rows, advice = Selection.of(document.preview.cube), [], []
    for name, found in findings.named():
        if found.spectrum is None:
            continue
        spot = measure(selection, Area(0, name, selection.box, found.mask))
        rows.append([name, *([None] * 3 if spot.lab is None else [f"{each:.1f}" for each in spot.lab])])
        if matcher is not None and spot.averaged:
            ranking = matcher.rank(name, spot.mean[list(matcher.library.bands)], spot.averaged)
            rows[-1] += [ranking.best or NONE_OF_THESE, ranking.misfit[0], listed(ranking.rivals, 3) * ranking.matched]
            advice.append(ranking.advice)
        elif matcher is not None:
            rows[-1] += [None] * 3
    header = ("", "L*", "a*", "b*", *(("Best match", "Misfit", "Cannot be told from") if matcher else ()))
    return Table("\n".join(filter(None, advice)), header, rows)
