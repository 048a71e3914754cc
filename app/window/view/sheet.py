"""One excerpt of the cube on the image pane: its picture, its classes and a spotlight."""

import numpy as np
from numpy.typing import NDArray

from bandrig.analysis.browsing.excerpt import Excerpt
from bandrig.report.pictures import colour_table
from bandrig.window.colours import rgba
from bandrig.window.image_pane import ImagePane, Layer
from bandrig.window.view.pictures import Picture
from bandrig.window.view.work import Mask, Work

_SHADOW = (0, 0, 0, 150)


class Sheet:
    """Three layers from `height` up. `excerpt` is what they show, or None while they are empty."""

    def __init__(self, pane: ImagePane, height: int) -> None:
        self._picture, self._classes, self._spotlight = (Layer(pane.box, height + each) for each in range(3))
        self.excerpt: Excerpt | None = None

    def start(self, excerpt: Excerpt | None) -> None:
        """Empty the layers, to show this excerpt next."""
        self.excerpt = excerpt
        for layer in (self._picture, self._classes, self._spotlight):
            layer.clear()

    def show_picture(self, picture: Picture) -> None:
        """Paint the picture."""
        table = colour_table(picture.legend.colour_map) if picture.legend.colour_map else None
        self._picture.show_values(picture.image, None, table, *self._place())

    def show_classes(self, labels: NDArray[np.uint8] | None, work: Work) -> None:
        """Paint each class in its colour."""
        self._paint(self._classes, labels, [work.colour_of(name) for name in work.names])

    def show_spotlight(self, mask: Mask | None, colour: str) -> None:
        """Paint a mask over the classes."""
        self._paint(self._spotlight, None if mask is None else mask.view(np.uint8), [colour])

    def set_opacity(self, opacity: float) -> None:
        """How strongly the classes and the spotlight cover the picture."""
        self._classes.setOpacity(opacity)
        self._spotlight.setOpacity(opacity)

    def _paint(self, layer: Layer, labels: NDArray[np.uint8] | None, colours: list[str]) -> None:
        # All else is darkened, so that paint stands out by its brightness and is never taken for the object's colour.
        table = np.zeros((256, 4), np.uint8)
        table[: len(colours) + 1] = [_SHADOW, *map(rgba, colours)]
        layer.show_values(labels, None, table, *self._place())

    def _place(self) -> tuple[int, tuple[int, int]]:
        return (self.excerpt.step, (self.excerpt.left, self.excerpt.top)) if self.excerpt else (1, (0, 0))
