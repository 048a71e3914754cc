"""The cubes of an analysis, one or many. Of many, a bad one is named and the rest go on."""

import logging
import os
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import Executor
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from itertools import count
from pathlib import Path
from typing import Any, TypeVar

from bandrig.analysis.cube import Cube
from bandrig.analysis.errors import InputError
from bandrig.analysis.formats.cubes import CubeLike, open_cube, usable_cube
from bandrig.analysis.multivariate.tables import Table, Tabled
from bandrig.analysis.progress import Progress, silent
from bandrig.analysis.provenance import Provenance
from bandrig.analysis.signature import Signature
from bandrig.analysis.wording import counted

log = logging.getLogger(__name__)

Result = TypeVar("Result")
Job = Callable[[Cube, Progress], Result]
"""What is done with one open cube. For an executor of processes it must pickle, as a `partial` of a function does."""


@dataclass(frozen=True)
class CubeFile:
    """A path with keywords of `open_cube`, which another process can open."""

    path: Path
    reading: Mapping[str, Any] = field(default_factory=dict)


Source = CubeLike | CubeFile


@dataclass(frozen=True, eq=False, repr=False)
class Collection(Tabled, Mapping[str, Result]):
    """Each cube's result by its name, and why the cubes in `failed` have none."""

    results: dict[str, Result]
    failed: dict[str, str]

    def __getitem__(self, name: str) -> Result:
        return self.results[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self.results)

    def __len__(self) -> int:
        return len(self.results)

    @property
    def table(self) -> Table:
        """The results' own tables under each other, with the cube's name in front."""
        tables = {name: each.table for name, each in self.items() if isinstance(each, Tabled)}
        rows = [(name, *row) for name, table in tables.items() for row in table.rows]
        header = next((table.header for table in tables.values()), ())
        return Table(" ".join([f"{len(self):,} cubes.", *left_out(self.failed)]), ("Cube", *header), rows)


class Cubes:
    """Named sources, and the means to run a job on each. Get one from `cubes_of`.

    Attributes:
        many: Whether a list was given. One cube alone raises its errors.
        sources: Those that have not failed so far, by name: a file's name without its extension, made unique.
        failed: The message of each that has.
    """

    def __init__(self, sources: Sequence[Source], one: Cube | None, executor: Executor | None, progress: Progress):
        if not sources:
            raise InputError("The list of cubes is empty. Name at least one.")
        self.many, self.sources = one is None, dict(zip(_names(sources), sources, strict=True))
        self.failed: dict[str, str] = {}
        self._own_kind = None if one is None else Signature.of(one)
        self.given, self._names = list(sources), list(self.sources)
        self.progress, self._one, self._executor = progress, one, executor

    def map(self, job: Job[Result], kind: Signature | None = None, what: str = "the model") -> dict[str, Result]:
        """Run one job on every cube. With `kind`, a cube of another kind than `what` was made for fails."""
        return self.run(dict.fromkeys(self.sources, job), kind, what)

    def run(
        self, jobs: Mapping[str, Job[Result]], kind: Signature | None = None, what: str = "the model"
    ) -> dict[str, Result]:
        """Run a job of its own on each of some cubes."""
        jobs = {name: job for name, job in jobs.items() if name in self.sources}
        if self._one is not None:
            return {name: job(self._labelled(self._one, kind, what), self.progress) for name, job in jobs.items()}
        calls = [partial(_attempt, job, self.sources[name], kind, what) for name, job in jobs.items()]
        futures = [] if self._executor is None else [self._executor.submit(call) for call in calls]
        outcomes: Sequence[Callable[[], tuple[Any, str | None]]] = [each.result for each in futures] or calls
        results = {}
        try:
            for done, (name, call) in enumerate(zip(jobs, outcomes, strict=True), 1):
                outcome, problem = call()
                if problem is None:
                    results[name] = outcome
                else:
                    self.drop(name, problem)
                self.progress("Cubes", done, len(jobs))
        finally:
            for future in futures:
                future.cancel()
        if not results:
            raise InputError(" ".join(["No cube could be used.", *left_out(self.failed)[:5]]))
        return results

    def drop(self, name: str, problem: str) -> None:
        """Leave a cube out from here on, and say why."""
        del self.sources[name]
        self.failed[name] = problem
        log.warning("%s", left_out({name: problem})[0])

    @contextmanager
    def dropping(self, name: str) -> Iterator[None]:
        """Within this, bad input that goes with one cube of many costs only that cube."""
        try:
            yield
        except InputError as error:
            if not self.many:
                raise
            self.drop(name, str(error))

    def paired(self, given: Any, what: str) -> dict[str, Any]:
        """Each cube's own among `given`, which is one thing for the first cube, or a list in the cubes' order."""
        items = list(given) if isinstance(given, list | tuple) else [given]
        if len(items) > len(self._names):
            raise InputError(
                f"There are {len(items)} {what} for {counted(len(self._names), 'cube')}. Give one for each."
            )
        return {name: item for name, item in zip(self._names, items, strict=False) if item is not None}

    def survey(self, step: str) -> tuple[Signature, Provenance]:
        """Keep the commonest kind of cube. Returns that kind, and the past of the model that `step` fits to them."""
        if self._one is not None and self._own_kind is not None:
            return self._own_kind, self._one.provenance.derive(step)
        kind = Counter(self.map(_signature).values()).most_common(1)[0][0]
        pasts = self.map(_provenance, kind, "the model of the other cubes")
        simulated = tuple(dict.fromkeys(device for past in pasts.values() for device in past.simulated))
        made_with = {f"cube {name}": past for name, past in pasts.items() if past != Provenance()}
        return kind, Provenance(simulated=simulated).derive(step, **made_with)

    def first(self, job: Job[Result], kind: Signature | None = None) -> Result:
        """The result for the first cube alone. An error, such as of a wrong option, is raised."""
        source = next(iter(self.sources.values()))
        if self._one is not None:
            return job(self._labelled(self._one, kind, "the model"), self.progress)
        with _opened(source, len(kind.names) if kind else None) as cube:
            return job(labelled_as(kind, source, cube, "the model"), silent)

    def _labelled(self, one: Cube, kind: Signature | None, what: str) -> Cube:
        return one if kind is self._own_kind else labelled_as(kind, self.given[0], one, what)

    def collected(self, results: dict[str, Result]) -> Result | Collection[Result]:
        """What a function returns: the one result, or the collection of them."""
        return Collection(results, dict(self.failed)) if self.many else next(iter(results.values()))


Many = list[Any] | tuple[Any, ...]
"""Several cubes, each in any form that one may have."""


@contextmanager
def cubes_of(
    given: Source | Many | Cubes,
    executor: Executor | None = None,
    progress: Progress = silent,
    bands: int | None = None,
) -> Iterator[Cubes]:
    """The cubes that a function was given. A single one stays open throughout. `bands` is what a model expects."""
    if isinstance(given, Cubes):
        yield given
    elif isinstance(given, list | tuple):
        yield Cubes(given, None, executor, progress)
    else:
        with _opened(given, bands) as one:
            yield Cubes([given], one, None, progress)


def left_out(failed: Mapping[str, str]) -> list[str]:
    """A sentence on each cube that failed."""
    return [f"{name} is left out: {problem}" for name, problem in failed.items()]


def labelled_as(signature: Signature | None, given: Source, cube: Cube, what: str) -> Cube:
    """`cube`, which was opened from `given`, if it is of the signature's kind.

    A bare array says nothing of itself, so only its bands are counted, and it takes the signature's description.
    """
    if signature is None:
        return cube
    if isinstance(given, Cube | CubeFile | str | os.PathLike) or cube.wavelength_nm is not None:
        signature.require_match(cube, what)
        return cube
    if cube.shape[0] != len(signature.names):
        raise InputError(f"{what.capitalize()} is for {len(signature.names)} bands, but the array has {cube.shape[0]}.")
    return signature.describing(cube)


@contextmanager
def _opened(source: Source, bands: int | None) -> Iterator[Cube]:
    if isinstance(source, CubeFile):
        with open_cube(source.path, **source.reading) as cube:
            cube.require_usable()
            yield cube
    else:
        with usable_cube(source, bands) as cube:
            yield cube


def _attempt(job: Job[Any], source: Source, kind: Signature | None, what: str) -> tuple[Any, str | None]:
    try:
        with _opened(source, len(kind.names) if kind else None) as cube:
            return job(labelled_as(kind, source, cube, what), silent), None
    except (InputError, OSError) as error:
        return None, str(error)


def _signature(cube: Cube, progress: Progress) -> Signature:
    return Signature.of(cube)


def _provenance(cube: Cube, progress: Progress) -> Provenance:
    return cube.provenance


def path_of(source: Source) -> Path | None:
    """The file behind a source, if it has one."""
    if isinstance(source, Cube):
        return Path(source.source) if Path(source.source).exists() else None
    return (
        source.path if isinstance(source, CubeFile) else Path(source) if isinstance(source, str | os.PathLike) else None
    )


def _names(sources: Sequence[Source]) -> list[str]:
    paths = [path and path.absolute() for path in map(path_of, sources)]
    stems = [path.stem.removesuffix(".ome") if path else f"cube {number}" for number, path in enumerate(paths, 1)]
    alike, names = Counter(map(str.casefold, stems)), dict[str, str]()
    for stem, path in zip(stems, paths, strict=True):
        # As with `vase/cube.h5` and `bowl/cube.h5`. Letter case is ignored, since the names become folders.
        stem = f"{path.parent.name}-{stem}" if path and alike[stem.casefold()] > 1 else stem
        name = next(name for n in count(1) if (name := stem if n == 1 else f"{stem}-{n}").casefold() not in names)
        names[name.casefold()] = name
    return list(names.values())
