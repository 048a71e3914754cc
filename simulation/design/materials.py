"""Materials to tell apart: which samples belong to each, and how much each varies."""

import csv
import logging
import os
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from pathlib import Path
from typing import Self

import numpy as np
from numpy.typing import NDArray

from bandrig.analysis.errors import InputError, suggest
from bandrig.analysis.formats.output import PathLike
from bandrig.analysis.formats.reading import read_text, refusing_damage
from bandrig.analysis.formats.tables import as_typed
from bandrig.analysis.reflectance.blends import mixed
from bandrig.analysis.reflectance.library import numbered, pool, read_sets, short_name
from bandrig.analysis.spectral.spectra import Spectra

log = logging.getLogger(__name__)

Groups = PathLike | Mapping[str, str] | Sequence[str]
"""One of `GROUPINGS`, a table of samples and their materials, the same as a mapping, or each sample's material."""

GROUPINGS = ("name", "word", "file", "none")
MAX_MATERIALS = 40
FOLDS = 5
ASSUMED_SAMPLES = 2
"""The assumed variation of a material counts as much as this many of its measured samples."""
_ASSUMED_STRENGTH, _ASSUMED_SHIFT_NM, _ASSUMED_GLOSS = 0.25, 3.0, 0.005
_DRAWS = 60
_CAUSES = 12
_COUNTER = re.compile(r"(?:[\s_#./-]+|(?<=[a-z]{4}))\(?\d+[a-z]?\)?$")


@dataclass(frozen=True, eq=False)
class Materials:
    """Samples, each of one material.

    Attributes:
        samples: Their spectra.
        labels: (sample,), the index of each one's material.
        names: Of the materials.
        any_brightness: Whether two spectra that differ by a factor are the same, as in shade or on a slope.
    """

    samples: Spectra
    labels: NDArray[np.intp]
    names: tuple[str, ...]
    any_brightness: bool

    @classmethod
    def of(cls, library: Sequence[Spectra], groups: Groups, any_brightness: bool) -> Self:
        """Group these sets, and say how."""
        samples = pool(library)
        each = _materials_of(samples, read_sets(library), groups)
        counts = Counter(each)
        if not 2 <= len(counts) <= MAX_MATERIALS:
            raise InputError(
                f"Separation needs 2 to {MAX_MATERIALS} materials, but {samples.source} has {len(counts)}. Give the "
                "materials that must be told apart as --library, and say with --groups which samples belong together."
            )
        if len(counts) < len(samples):
            log.info("The materials are %s.", ", ".join(f"{name} ({count})" for name, count in counts.items()))
        names = tuple(counts)
        found = cls(samples, np.array([names.index(name) for name in each]), names, any_brightness)
        first, second = np.triu_indices(len(names), 1)
        shapes = found.means / (found.means.mean(axis=1, keepdims=True) if any_brightness else 1)
        if (same := np.abs(shapes[first] - shapes[second]).max(axis=1) < 1e-6).any():
            one, two = (names[side[same][0]] for side in (first, second))
            but = " but for their brightness" * any_brightness
            raise InputError(f"{one!r} and {two!r} have the same spectrum{but}, so no filter parts them. Remove one.")
        return found

    @property
    def counts(self) -> NDArray[np.intp]:
        """(material,), how many samples each has."""
        return np.bincount(self.labels, minlength=len(self.names))

    @cached_property
    def means(self) -> NDArray[np.float64]:
        """(material, wavelength)."""
        return np.array([self.samples.values[self.labels == each].mean(axis=0) for each in range(len(self.names))])

    @cached_property
    def causes(self) -> NDArray[np.float64]:
        """(material, wavelength, cause), the independent ways in which each varies, at one standard deviation."""
        found = np.zeros((*self.means.shape, _CAUSES))
        for index, (mean, assumed) in enumerate(zip(self.means, self.imagined(0), strict=True)):
            own = self.samples.values[self.labels == index]
            apart = [self._apart(own, mean), self._apart(assumed, mean) * np.sqrt(ASSUMED_SAMPLES / _DRAWS)]
            _, sizes, shapes = np.linalg.svd(np.vstack(apart), full_matrices=False)
            kept = (shapes.T * sizes)[:, :_CAUSES] / np.sqrt(len(own) - 1 + ASSUMED_SAMPLES)
            found[index, :, : kept.shape[1]] = kept
        return found

    def imagined(self, seed: int) -> NDArray[np.float64]:
        """(material, draw, wavelength), each mean as a paint of another strength, gloss and exact hue."""
        rng, pairs = np.random.default_rng([seed, 7]), np.arange(len(self.names)).repeat(2 * _DRAWS).reshape(-1, 2)
        spectra = mixed(self.samples.wavelength_nm, self.means, pairs, rng, _ASSUMED_STRENGTH, _ASSUMED_SHIFT_NM)
        return np.asarray(spectra + rng.normal(0, _ASSUMED_GLOSS, (len(pairs), 1))).reshape(len(self.names), _DRAWS, -1)

    @cached_property
    def folds(self) -> list[tuple["Materials", NDArray[np.float64], NDArray[np.intp]]]:
        """The samples that are kept, and the spectra and labels of those that are left out, each once.

        A material with one sample cannot spare it, so imagined ones stand in.
        """
        count, order = min(FOLDS, self.counts.max()), np.random.default_rng(0).permutation(len(self.labels))
        fold, single = np.empty(len(order), np.intp), np.flatnonzero(self.counts == 1)
        fold[order[np.argsort(self.labels[order], kind="stable")]] = np.arange(len(order)) % count
        fold[np.isin(self.labels, single)] = -1
        found = []
        for number, stand_ins in enumerate(np.array_split(self.imagined(1)[single], count, axis=1)):
            kept = np.flatnonzero(fold != number)
            spectra = np.vstack([self.samples.values[fold == number], *stand_ins])
            labels = np.append(self.labels[fold == number], single.repeat(stand_ins.shape[1]))
            found.append(
                (
                    Materials(self.samples.take(kept), self.labels[kept], self.names, self.any_brightness),
                    spectra,
                    labels,
                )
            )
        return found

    def _apart(self, spectra: NDArray[np.float64], mean: NDArray[np.float64]) -> NDArray[np.float64]:
        if self.any_brightness:
            spectra = spectra * mean.mean() / np.maximum(spectra.mean(axis=1, keepdims=True), 1e-6)
        return np.asarray(spectra - mean)


def _materials_of(samples: Spectra, sets: list[Spectra], groups: Groups) -> list[str]:
    names = samples.names
    if isinstance(groups, str) and groups in GROUPINGS:
        if groups == "file":
            return [
                name for name, each in zip(numbered([*map(short_name, sets)]), sets, strict=True) for _ in each.names
            ]
        if groups == "word":
            return _spelt_alike([re.split(r"[\s_/]", name.strip())[0] for name in names])
        stems = _spelt_alike([_COUNTER.sub("", name) or name for name in names])
        return stems if groups == "name" and len(set(stems)) > 1 else list(names)
    if isinstance(groups, str | os.PathLike):
        if not Path(groups).is_file():
            raise InputError(f"{groups} is neither a table nor a way to group. {suggest(str(groups), GROUPINGS)}")
        groups = _read_table(Path(groups), names)
    if not isinstance(groups, Mapping):
        if len(groups) != len(names):
            raise InputError(f"There are {len(groups)} materials for the {len(names)} samples. Give one for each.")
        return list(map(str, groups))
    known = {name.casefold(): material for name, material in groups.items()}
    if missing := [name for name in names if name.casefold() not in known]:
        raise InputError(f"The sample {missing[0]!r} is given no material. Give each sample's name, then its material.")
    return _spelt_alike([known[name.casefold()] for name in names])


def _spelt_alike(names: list[str]) -> list[str]:
    """Names that differ only in their case all get the first one's."""
    first: dict[str, str] = {}
    return [first.setdefault(name.casefold(), name) for name in names]


def _read_table(path: Path, names: Sequence[str]) -> dict[str, str]:
    """The cell after each sample's name, at whichever separator finds the most samples."""
    lines, wanted = read_text(path).splitlines(), {name.casefold() for name in names}

    def pairs_at(mark: str) -> list[tuple[str, str]]:
        rows = (
            [as_typed(cell.strip()) for cell in row] for row in csv.reader(lines, delimiter=mark, skipinitialspace=True)
        )
        found = (
            next((pair for pair in pairwise(row) if pair[0].casefold() in wanted and pair[1]), None) for row in rows
        )
        return list(filter(None, found))

    with refusing_damage(path, "a table of samples and materials"):
        pairs = max(map(pairs_at, ",;\t"), key=len)
    table: dict[str, str] = {}
    for sample, material in pairs:
        if (first := table.setdefault(sample.casefold(), material)).casefold() != material.casefold():
            raise InputError(f"{path} gives {sample!r} two materials, {first!r} and {material!r}. Remove one row.")
    return table
