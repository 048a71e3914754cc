"""One pass over a selection's pixels, which gives their moments and a fair sample of them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bandrig.analysis.errors import InputError
from bandrig.analysis.multivariate.moments import Floats, Moments, moments_of
from bandrig.analysis.multivariate.pretreatment import UNTREATED, Pretreatment
from bandrig.analysis.multivariate.selection import Box, PixelCounts, Selection, Tile, area
from bandrig.analysis.multivariate.tiles import in_order
from bandrig.analysis.progress import Progress, silent


@dataclass(frozen=True, eq=False)
class PixelSample:
    """Up to `size` (variable, pixel) values in random order, drawn evenly from so many `pixels`."""

    values: Floats
    pixels: int
    size: int

    @classmethod
    def draw(
        cls, parts: Sequence[NDArray[Any]], keep: NDArray[np.bool_] | None, size: int, most: int, seed: int
    ) -> "PixelSample":
        """`most` of the finite pixels among `keep`, from (variable, pixel) arrays stacked on each other."""
        if not size:
            return cls(np.empty((sum(map(len, parts)), 0)), 0, 0)
        among = None if keep is None else np.flatnonzero(keep)
        pixels = parts[0].shape[1] if among is None else len(among)
        chosen = np.random.default_rng(seed).choice(pixels, min(most, pixels), replace=False)
        chosen = chosen if among is None else among[chosen]
        values = np.concatenate([part[:, chosen] for part in parts], dtype=np.float64)
        return cls(values.compress(np.isfinite(values).all(axis=0), axis=1), pixels, size)

    @classmethod
    def merged(cls, samples: Sequence["PixelSample"]) -> "PixelSample":
        """The sample of all their pixels, to which each gives its share."""
        if not samples[0].size:
            return samples[0]
        pixels, size = sum(each.pixels for each in samples), samples[0].size
        values = np.hstack([each.values[:, : -(-size * each.pixels // max(pixels, 1))] for each in samples])
        return cls(values[:, np.random.default_rng(0).permutation(values.shape[1])[:size]], pixels, size)


@dataclass(frozen=True, eq=False)
class Gathered:
    """The moments of each block, what became of the pixels, and a sample of those that were used."""

    blocks: list[Moments]
    pixels: PixelCounts
    sample: PixelSample

    @property
    def total(self) -> Moments:
        """The moments of all blocks."""
        return sum(self.blocks[1:], self.blocks[0])


def gather(
    selection: Selection,
    boxes: Sequence[Box] | None = None,
    beside: Callable[[Box], NDArray[Any]] | None = None,
    progress: Progress = silent,
    task: str = "Reading the cube",
    *,
    pretreatment: Pretreatment = UNTREATED,
    block_of: Callable[[Box], NDArray[Any]] | None = None,
    sample: int = 0,
) -> Gathered:
    """Read the selection once, without masked, flagged and non-finite pixels.

    Args:
        boxes: The parts to read, each of which is a block. By default the selection is one.
        beside: Gives further (variable, pixel) rows for a box, which follow the pretreated bands.
        block_of: Gives the number of each pixel's block, for blocks that are no boxes.
        sample: How many pixels to draw.
    """
    boxes = boxes or [selection.box]
    everything = sum(map(area, boxes))

    def work(item: tuple[int, Tile, list[NDArray[Any]], NDArray[Any] | None]) -> Any:
        block, tile, extra, blocks = item
        pixels, keep = area(tile.box), tile.wanted
        wanted = kept = pixels if keep is None else int(np.count_nonzero(keep))
        if (flagged := tile.flagged) is not None:
            keep = ~flagged if keep is None else ~flagged & keep
            kept = int(np.count_nonzero(keep))
        parts = [pretreatment(tile.values.astype(np.float64)) if pretreatment else tile.values, *extra]
        if blocks is None:
            found = {block: moments_of(parts, keep)}
        else:
            members = ((number, blocks == number) for number in range(int(blocks.max()) + 1))
            found = {number: moments_of(parts, each if keep is None else each & keep) for number, each in members}
        used = sum(each.count for each in found.values())
        # What a mask will leave of later tiles is not known yet, so any one tile may have to give the whole sample.
        most = sample if tile.wanted is not None else min(sample, sample * pixels // everything + 1)
        drawn = PixelSample.draw(parts, keep, sample, most, tile.box[0].start)
        return found, PixelCounts(used, pixels - wanted, wanted - kept, kept - used), drawn

    items = (
        (block, tile, [beside(tile.box)] if beside else [], block_of(tile.box) if block_of else None)
        for block, box in enumerate(boxes)
        for tile in selection.tiles(box)
    )
    sums: dict[int, Moments] = {}
    counts, samples = PixelCounts(), list[PixelSample]()
    for found, seen, drawn in in_order(work, items, everything * selection.cube.shape[0]):
        for block, moments in found.items():
            sums[block] = sums[block] + moments if block in sums else moments
        counts += seen
        samples = [*samples, drawn] if len(samples) < 16 else [PixelSample.merged([*samples, drawn])]
        progress(task, counts.used + counts.masked + counts.flagged + counts.not_finite, everything)
    return Gathered([sums[block] for block in sorted(sums)], counts, PixelSample.merged(samples))


def sample_of(selection: Selection, size: int, progress: Progress = silent) -> PixelSample:
    """A sample of the pixels that may enter a fit, without the cost of their moments."""
    rows, samples = selection.box[0], list[PixelSample]()
    for tile in selection.tiles():
        most = size if tile.wanted is not None else min(size, 2 * size * area(tile.box) // area(selection.box) + 1)
        samples.append(PixelSample.draw([tile.values], tile.sound, size, most, tile.box[0].start))
        samples = samples if len(samples) < 16 else [PixelSample.merged(samples)]
        progress("Sampling", tile.box[0].stop - rows.start, rows.stop - rows.start)
    return PixelSample.merged(samples)


def require_fit(selection: Selection, found: Gathered) -> None:
    """Refuse pixels that no model can be fitted to, and say why."""
    source, counts, moments = selection.cube.source, found.pixels, found.total
    if counts.masked == area(selection.box):
        raise InputError(f"The mask is empty: it keeps no pixel of {source} in the region. Use it where it is above 0.")
    if counts.used < 2:
        raise InputError(
            f"Too few pixels of {source} are left to fit a model ({counts}). A pixel is left out if any chosen band is "
            "flagged or NaN there, so leave out a spoilt band (`bandrig info` shows which) or choose another region."
        )
    if not np.isfinite(moments.scatter).all():
        raise InputError(f"{source} holds values too large to square. Mask them, or store them as NaN.")


def require_variation(moments: Moments, bands: int, source: str) -> None:
    """Refuse pixels that are all alike."""
    if not moments.std[:bands].any():
        raise InputError(
            f"Every chosen band of {source} is constant over the pixels used, so there is nothing to model."
        )
