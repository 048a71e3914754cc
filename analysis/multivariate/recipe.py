"""A segmentation that can be saved and replayed: a PCA model, and classes drawn in its score plots."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Self

import numpy as np
from pydantic import Field, PositiveFloat, PositiveInt, model_validator

from bandrig.analysis.errors import InputError, suggest
from bandrig.analysis.formats.output import PathLike
from bandrig.analysis.formats.settings import Strict, with_checksum
from bandrig.analysis.multivariate.components import PcaModel
from bandrig.analysis.multivariate.pretreatment import Treatments
from bandrig.analysis.multivariate.stored import StoredBands, read_stored, write_stored
from bandrig.analysis.multivariate.tables import Table, Tabled

MAX_CLASSES = 255
MAX_CORNERS = 20_000
RECIPE_FILE = "recipe.yaml"
SAVED_COMPONENTS = 12
"""A recipe keeps at least this many components, so that more classes can be drawn later."""

_KINDS = ("polygon", "intersection", "union", "difference", "centre")

Operands = Annotated[tuple["Shape | str", ...], Field(min_length=1)]


class Shape(Strict):
    """A set of pixels, given in exactly one of five ways. An operand is a shape, or the name of an earlier class.

    Attributes:
        plot: The components, from 1, on the x and y axes of `polygon`.
        polygon: The pixels within these (x, y) corners.
        intersection: The pixels in all operands.
        union: The pixels in any operand.
        difference: The pixels in the first operand and in no other.
        centre: Scores from T1 on. The pixels nearer to this centre than to any other of the recipe.
    """

    plot: tuple[PositiveInt, PositiveInt] | None = None
    polygon: Annotated[tuple[tuple[float, float], ...], Field(min_length=3, max_length=MAX_CORNERS)] | None = None
    intersection: Operands | None = None
    union: Operands | None = None
    difference: Operands | None = None
    centre: Annotated[tuple[float, ...], Field(min_length=1)] | None = None

    @model_validator(mode="after")
    def _one_kind(self) -> Self:
        if sum(getattr(self, kind) is not None for kind in _KINDS) != 1:
            raise ValueError(f"give exactly one of {', '.join(_KINDS)}.")
        if (self.plot is None) != (self.polygon is None):
            raise ValueError("a polygon and its plot go together, as in `plot: [1, 2]` for T1 across and T2 up.")
        if self.plot and self.plot[0] == self.plot[1]:
            raise ValueError("a plot needs two different components.")
        return self

    @property
    def operands(self) -> tuple["Shape | str", ...]:
        """What it combines, if anything."""
        return self.intersection or self.union or self.difference or ()

    def parts(self) -> Iterator["Shape | str"]:
        """Itself and everything within it."""
        yield self
        for operand in self.operands:
            yield from [operand] if isinstance(operand, str) else operand.parts()


class PixelClass(Shape):
    """A shape with a name and, if wanted, a colour as "#rrggbb"."""

    name: Annotated[str, Field(min_length=1, max_length=100)]
    colour: Annotated[str, Field(pattern=r"^#[0-9a-fA-F]{6}$")] | None = None


class _StoredModel(StoredBands):
    mean: tuple[float, ...]
    scale: tuple[PositiveFloat, ...]
    total_variance: PositiveFloat
    variance: tuple[Annotated[float, Field(ge=0)], ...]
    loadings: Annotated[tuple[tuple[float, ...], ...], Field(min_length=1)]

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        self.require_one_per_band(self.mean, self.scale, *self.loadings)
        if len(self.variance) != len(self.loadings):
            raise ValueError("it needs one variance for each row of loadings. Save it again.")
        return self


class _StoredRecipe(Strict):
    scale: bool = False
    pretreat: str | tuple[str, ...] | None = None
    classes: tuple[PixelClass, ...] | None = None
    model: _StoredModel | None = None


@dataclass(frozen=True, eq=False, repr=False)
class Recipe(Tabled):
    """Classes, and the model in whose scores they were drawn.

    Without a model, `segment` fits one to the cube that it is given, after `pretreat` and z-scaled if `scale`.
    """

    model: PcaModel | None = None
    classes: tuple[PixelClass, ...] = ()
    scale: bool = False
    pretreat: Treatments = None

    def __post_init__(self) -> None:
        object.__setattr__(self, "classes", tuple(self.classes))
        if len(self.classes) > MAX_CLASSES:
            raise InputError(f"A recipe holds at most {MAX_CLASSES} classes, not {len(self.classes)}.")
        earlier: list[str] = []
        for each in self.classes:
            if each.name in earlier:
                raise InputError(f"Two classes are called {each.name!r}. Rename one.")
            for part in each.parts():
                if isinstance(part, str) and part not in earlier:
                    hint = suggest(part, earlier)
                    raise InputError(f"The class {each.name!r} uses {part!r}, which is not a class above it. {hint}")
            earlier.append(each.name)
        if len({len(centre) for centre in self.centres}) > 1:
            raise InputError("The centres have different numbers of scores. Give each the same components.")
        if self.model is not None and self.components:
            self.model.indices(self.components)

    @property
    def table(self) -> Table:
        rows = [(each.name, next(kind for kind in _KINDS if getattr(each, kind))) for each in self.classes]
        return Table(self.model.table.caption if self.model else "A recipe without a model.", ("Class", "Kind"), rows)

    @property
    def _shapes(self) -> list[Shape]:
        return [part for each in self.classes for part in each.parts() if isinstance(part, Shape)]

    @property
    def plots(self) -> list[tuple[int, int]]:
        """The score plots in which something is drawn."""
        return list(dict.fromkeys(shape.plot for shape in self._shapes if shape.plot))

    @property
    def centres(self) -> list[tuple[float, ...]]:
        """The centres that share the pixels out among themselves."""
        return list(dict.fromkeys(shape.centre for shape in self._shapes if shape.centre))

    @property
    def components(self) -> list[int]:
        """The numbers of the components that the classes need."""
        counted = range(1, max(map(len, self.centres), default=0) + 1)
        return sorted({*counted, *(number for plot in self.plots for number in plot)})

    def save(self, path: PathLike, *, force: bool = False) -> None:
        """Write it as YAML, with every number in full, so that a replay selects the very same pixels."""
        classes = [{"name": each.name} | each.model_dump(mode="json", exclude_none=True) for each in self.classes]
        content: dict[str, Any] = {"classes": classes}
        if (model := self.model) is None:
            content["scale"] = self.scale
            if self.pretreat is not None:
                content["pretreat"] = self.pretreat if isinstance(self.pretreat, str) else list(self.pretreat)
        else:
            kept = max([SAVED_COMPONENTS, *self.components])
            numbers = {
                "mean": model.mean.tolist(),
                "scale": model.scale.tolist(),
                "total_variance": model.total_variance,
                "variance": model.variance[:kept].tolist(),
                "loadings": model.loadings[:kept].tolist(),
            }
            content["model"] = with_checksum(model.stored_input() | numbers)
        write_stored(path, "recipe", content, force)


def load_recipe(path: PathLike) -> Recipe:
    """Read a recipe's file, or that in a folder of results. An error names the file, the key and the remedy."""
    path = Path(path) / RECIPE_FILE if Path(path).is_dir() else Path(path)
    stored = read_stored(path, "recipe", _StoredRecipe)
    model = None
    if saved := stored.model:
        arrays: dict[str, Any] = {
            key: np.array(getattr(saved, key)) for key in ("mean", "scale", "loadings", "variance")
        }
        model = PcaModel(**saved.input, **arrays, total_variance=saved.total_variance)
    try:
        return Recipe(model, stored.classes or (), stored.scale, stored.pretreat)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
