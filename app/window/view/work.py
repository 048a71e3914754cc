"""What the user has drawn. Every edit gives a new `Work`, so undo is only a list of them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import count
from typing import Any, Literal, TypeVar

import numpy as np
from numpy.typing import ArrayLike, NDArray

from bandrig.analysis.errors import InputError
from bandrig.analysis.materials.areas import Amendment, Spot
from bandrig.analysis.multivariate import PcaModel, PixelClass, Recipe, Shape
from bandrig.window.colours import SERIES

Operation = Literal["union", "intersection", "difference"]
Axes = tuple[int, int]
Mask = NDArray[np.bool_]
AnyShape = TypeVar("AnyShape", bound=Shape)

SELECTION_COLOUR, REGION_COLOUR = "#f0e442", "#ffffff"
CLASS_COLOURS = (
    *(colour for colour in SERIES[:-1] if colour != SELECTION_COLOUR),
    "#aa4499",
    "#999933",
    "#44aa99",
    "#8877dd",
    "#a0522d",
)
SIGNS: dict[Operation, str] = {"intersection": "∩", "union": "∪", "difference": "−"}
MAX_NAME = 100

_CORNER_DIGITS = 6


def polygon_shape(axes: Axes, outline: ArrayLike) -> Shape:
    """A lasso as a shape. Its corners are rounded far below a screen pixel, which keeps the recipe readable."""
    corners = np.asarray(outline, np.float64)
    decimals = _CORNER_DIGITS - int(np.ceil(np.log10(np.ptp(corners, axis=0).min() or np.ptp(corners) or 1)))
    return Shape(plot=axes, polygon=tuple((round(x, decimals), round(y, decimals)) for x, y in corners.tolist()))


def spot_after(base: Spot | None, outline: ArrayLike, operation: Operation | None) -> Spot:
    """What a stroke in the image makes of the region, as a spot that still lacks its name."""
    corners = tuple((x, y) for x, y in np.asarray(outline, float).round(3).tolist())
    if base is None or operation is None:
        return Spot(name="region", polygon=corners)
    return base.model_copy(update={"then": (*base.then, Amendment(operation=operation, polygon=corners))})


def combined_masks(base: Mask | None, drawn: Mask, operation: Operation | None) -> Mask:
    """What a stroke makes of a mask. With no operation, or nothing to work on, the stroke stands alone."""
    if base is None or operation is None:
        return drawn
    return base & drawn if operation == "intersection" else base | drawn if operation == "union" else base & ~drawn


def shape_of(each: Shape) -> Shape:
    """A class without its name and colour."""
    return Shape(**{key: getattr(each, key) for key in Shape.model_fields})


def _checked_name(typed: str) -> str:
    if not 1 <= len(name := typed.strip()) <= MAX_NAME:
        raise InputError(f"A class or a spot needs a name of 1 to {MAX_NAME} characters.")
    return name


def _joined(operation: Operation, operands: Sequence[Shape | str]) -> Shape:
    first, *others = operands
    # (a − b) − c is a − b − c, and likewise for the others, so repeated strokes do not nest.
    head = getattr(first, operation, None) or (first,)
    fields: dict[str, Any] = {operation: (*head, *others)}
    return Shape(**fields)


def _substituted(shape: AnyShape, swap: Callable[[str], Shape | str]) -> AnyShape:
    for operation in SIGNS:
        if operands := getattr(shape, operation):
            swapped = tuple(swap(each) if isinstance(each, str) else _substituted(each, swap) for each in operands)
            return shape.model_copy(update={operation: swapped})
    return shape


@dataclass(frozen=True)
class Work:
    """The classes, and the model in whose scores they are drawn.

    Attributes:
        selection: What was lassoed last, until it is kept as a class.
        current: The class that the next stroke may change, or None for the selection.
        hidden: The classes that are not painted.
        spots: The regions of the image that were kept.
    """

    model: PcaModel | None = None
    classes: tuple[PixelClass, ...] = ()
    selection: Shape | None = None
    current: str | None = None
    hidden: frozenset[str] = frozenset()
    spots: tuple[Spot, ...] = ()

    def __post_init__(self) -> None:
        # No edit can then leave something that would not save.
        _ = self.recipe

    @classmethod
    def of(cls, recipe: Recipe) -> "Work":
        """A recipe's classes, each with a colour."""
        work = cls(recipe.model)
        for each in recipe.classes:
            work = work._with_class(each, each.name, each.colour)
        return replace(work, current=None)

    @property
    def recipe(self) -> Recipe:
        """What `bandrig segment` replays. The selection is no part of it."""
        return Recipe(self.model, self.classes)

    @property
    def names(self) -> list[str]:
        """Of the classes, in order."""
        return [each.name for each in self.classes]

    @property
    def spot_names(self) -> list[str]:
        """Of the spots, each once."""
        return list(dict.fromkeys(spot.name for spot in self.spots))

    def spot_colour(self, name: str) -> str:
        """The colour of the spots of a name, and of the class that they teach."""
        return CLASS_COLOURS[self.spot_names.index(name) % len(CLASS_COLOURS)]

    def with_spot(self, spot: Spot) -> "Work":
        """A region as a spot of a new name."""
        name = next(name for n in count(len(self.spot_names) + 1) if (name := f"spot {n}") not in self.spot_names)
        return replace(self, spots=(*self.spots, spot.model_copy(update={"name": name})))

    def spots_renamed(self, old: str, new: str) -> "Work":
        """The spots of one name under another. If that is taken, they join those spots."""
        named = {"name": _checked_name(new)}
        return replace(self, spots=tuple(s.model_copy(update=named) if s.name == old else s for s in self.spots))

    def without_spots(self, *names: str) -> "Work":
        """The spots of some names removed."""
        return replace(self, spots=tuple(spot for spot in self.spots if spot.name not in names))

    def colour_of(self, name: str | None) -> str:
        """A class's colour, or for None the selection's."""
        return next((each.colour for each in self.classes if each.name == name and each.colour), SELECTION_COLOUR)

    def drawn(self, shape: Shape, operation: Operation | None = None) -> "Work":
        """A new selection or, with an operation, the current class or selection changed by the shape."""
        if operation is not None and self.current is not None:
            old = self.classes[self.names.index(self.current)]
            changed = _joined(operation, [shape_of(old), shape])
            return self._changed(old.name, **dict(changed))
        if operation is not None and self.selection is not None:
            shape = _joined(operation, [self.selection, shape])
        return replace(self, selection=shape, current=None)

    def kept(self) -> "Work":
        """The selection as a new class."""
        if self.selection is None:
            raise InputError("Nothing is selected. Draw around some points in a score plot, or in the image, first.")
        name = next(name for number in count(len(self.classes) + 1) if (name := f"class {number}") not in self.names)
        return replace(self._with_class(self.selection, name), selection=None)

    def combined(self, names: Sequence[str], operation: Operation) -> "Work":
        """A new class made of others, which follows their later changes. A difference is the first less the rest."""
        if len(names) < 2:
            raise InputError("Choose two or more classes to combine: click one, then Ctrl-click the others.")
        stem = f" {SIGNS[operation]} ".join(names)[: MAX_NAME - 6]
        name = next(name for n in count(1) if (name := stem if n == 1 else f"{stem} ({n})") not in self.names)
        return self._with_class(_joined(operation, names), name)

    def renamed(self, old: str, new: str) -> "Work":
        """A class under another name, also in the classes that are made of it."""
        new = _checked_name(new)

        def swap(name: str) -> str:
            return new if name == old else name

        classes = tuple(_substituted(each, swap).model_copy(update={"name": swap(each.name)}) for each in self.classes)
        current = self.current and swap(self.current)
        return replace(self, classes=classes, current=current, hidden=frozenset(map(swap, self.hidden)))

    def coloured(self, name: str, colour: str) -> "Work":
        """A class in another `#rrggbb` colour."""
        return self._changed(name, colour=colour)

    def without(self, *names: str) -> "Work":
        """Some classes removed. The classes that are made of them keep their pixels."""
        removed: dict[str, Shape] = {}
        classes = []
        for each in self.classes:
            each = _substituted(each, lambda name: removed.get(name, name))
            if each.name in names:
                removed[each.name] = shape_of(each)
            else:
                classes.append(each)
        current = None if self.current in names else self.current
        return replace(self, classes=tuple(classes), current=current, hidden=self.hidden - set(names))

    def _changed(self, name: str, **fields: Any) -> "Work":
        classes = (PixelClass(**dict(each) | fields) if each.name == name else each for each in self.classes)
        return replace(self, classes=tuple(classes))

    def _with_class(self, shape: Shape, name: str, colour: str | None = None) -> "Work":
        used = [each.colour for each in self.classes]
        new = PixelClass(**dict(shape_of(shape)), name=name, colour=colour or min(CLASS_COLOURS, key=used.count))
        return replace(self, classes=(*self.classes, new), current=name)
