"""The folder of a command that was given one cube or many. Of many, each has a folder of its own within it."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from bandrig.analysis.cube import Cube
from bandrig.analysis.multivariate.collection import Collection, Cubes, left_out, path_of
from bandrig.analysis.multivariate.stored import StoredModel
from bandrig.analysis.progress import Progress
from bandrig.analysis.provenance import Provenance
from bandrig.report.multivariate.folder import REPORT, Folder, Written, new_results

CUBES = "cubes"

Writer = Callable[..., Written]
"""Called as `write(path, cube, force=, inputs=, progress=)`."""


@dataclass(frozen=True)
class OutputFolder:
    """Where a command writes, whether it may replace what is there, and the files that it must never replace."""

    path: Path
    force: bool
    inputs: Sequence[object] = ()


def write_each(
    to: OutputFolder,
    command: str,
    title: str,
    cubes: Cubes,
    write: Writer | Mapping[str, Writer],
    model: StoredModel | None = None,
    shared: Callable[[Folder], object] | None = None,
) -> Written:
    """Write each cube's folder with one writer, or with its own. Paths in the result are the finished ones.

    `model` is what all the cubes must suit. Of many cubes, `shared` adds what they have in common to the outer folder.
    """
    writers = write if isinstance(write, Mapping) else dict.fromkeys(cubes.sources, write)
    kind, what = model.signature if model else None, "the recipe" if command == "segment" else "the model"

    def job(writer: Writer, path: Path, force: bool, cube: Cube, progress: Progress) -> Written:
        return writer(path, cube, force=force, inputs=to.inputs, progress=progress)

    if not cubes.many:
        (one,) = cubes.run(
            {name: partial(job, each, to.path, to.force) for name, each in writers.items()}, kind, what
        ).values()
        return Written(one.table, _within(to.path, {**one.data, "report": Path(REPORT)}))
    past = model.provenance if model else Provenance().derive(command)
    inputs = [*to.inputs, *map(path_of, cubes.given)]
    with new_results(to.path, command, title, past, to.force, cubes.progress, inputs) as folder:
        jobs = {name: partial(job, each, folder.path / CUBES / name, False) for name, each in writers.items()}
        found = Collection(cubes.run(jobs, kind, what), cubes.failed)
        folder.page.subtitle = f"{len(found):,} cubes, each with its own report in the folder {CUBES}"
        for sentence in left_out(found.failed):
            folder.page.notice(sentence, "warn")
        folder.table("collection.csv", found.table.header, found.table.rows)
        if found.failed:
            folder.table("failed.csv", ["Cube", "Why"], found.failed.items(), show=False)
        if shared:
            shared(folder)
        folder.finish_picture()
    each = {name: _within(to.path / CUBES / name, {**one.data, "report": Path(REPORT)}) for name, one in found.items()}
    return Written(found.table, {"cubes": each, "failed": found.failed, "report": to.path / REPORT})


def _within(folder: Path, data: Any) -> Any:
    if isinstance(data, Mapping):
        return {key: _within(folder, value) for key, value in data.items()}
    return folder / data if isinstance(data, Path) else data
