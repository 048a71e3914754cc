"""Deciding where each band of a cube lies, from the scene and from what is known of its filter.

A capture and `align` both hand their bands to a `Placer`, one at a time. docs/registration.md gives the rules.
"""

import math
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from bandrig.analysis.frames.sampling import cells, contrast, sample, thumbnail
from bandrig.analysis.registration.alignment import Alignment
from bandrig.analysis.registration.detail import Detail, detail_of
from bandrig.analysis.registration.known import Known
from bandrig.analysis.registration.measure import LEAST_SIDE_PX, Measurement, measure_near

Basis = Literal["reference", "scene", "target", "kept", "nothing"]

LIMIT_PX = 0.3
"""Bands count as aligned within this."""
GOOD_PX = 0.2
"""No other band is tried as the reference once the bound is this good."""
NEGLIGIBLE_PX = 0.05
LIKELY = 0.5
"""A bound is about four times the usual error, so a displacement of this share of it is more likely real than not."""
OWN_FRINGES_PX = 2.0
"""A photograph has the colour fringes of the lens that took it, which are part of it as an object."""
SHADING_PX = 0.15, 2.0
"""Under a lamp on another side, a shift between these sizes may be nothing but the shading of a soft relief."""
STRUCTURED = 0.1
UNRELATED = 0.3


@dataclass(frozen=True)
class Placed:
    """Where a band lies against the first, and how well that is known.

    Attributes:
        alignment: What to take out of it.
        basis: What shows that. The `reference` is the first band with any detail.
        uncertainty_px: A bound on the error that is then left anywhere in the frame, through all the bands that it
            was measured by. It is infinite where nothing limits it.
        edge_uncertainty_px: The same across the edges that the band shows. It is 0 for a band without any.
        through: The name of the band that it was measured against.
        expected: Whether the place of its filter was known.
        departure_px: How far the scene shows it to lie from its filter's known place. It is 0 where they agree.
        residual_px: The displacement that a region has of its own. The bounds include it.
        shadowed: Whether shading from another side makes the scene a poor witness.
        witnessed: Whether the scene alone would have shown it, had the object moved by 0.3 px.
        moved_px: How far the object has moved, at a moment that no band shows. The bounds include it.
        unrelated: Whether it has detail that matches nothing in the earlier bands.
        seen: What the scene alone shows of the filter, where that is worth keeping.
    """

    alignment: Alignment
    basis: Basis
    uncertainty_px: float = math.inf
    edge_uncertainty_px: float = math.inf
    through: str | None = None
    expected: bool = False
    departure_px: float = 0.0
    residual_px: float = 0.0
    shadowed: bool = False
    witnessed: bool = False
    moved_px: float = 0.0
    unrelated: bool = False
    seen: Known | None = None

    @property
    def aligned(self) -> bool:
        """Whether all its detail is surely within 0.3 px of the reference's, once `alignment` is taken out."""
        return self.edge_uncertainty_px <= LIMIT_PX

    def doubt(self) -> str:
        """Why it is not surely aligned, as a sentence about "the band"."""
        if self.moved_px and self.basis != "scene":
            return (
                f"The object moved by {self.moved_px:.1f} px, and the band does not show whether it came before that."
            )
        if self.shadowed and self.basis == "scene":
            return (
                "The band may be shaded from another side, which looks like a shift. It may lie up to "
                f"{self.edge_uncertainty_px:.1f} px off."
            )
        if self.basis == "nothing":
            shows = (
                "shows another picture than the others" if self.unrelated else "shares no detail that fixes its place"
            )
            return f"The band {shows}, and is left where it was."
        if math.isinf(self.edge_uncertainty_px):
            return f"The band lies on {band_label(self.through or '')}, whose own place is not known."
        if self.residual_px > LIMIT_PX:
            return f"A part of the band lies up to {self.residual_px:.1f} px from the rest, as parallax would leave it."
        return f"The band's place is known only to within {self.edge_uncertainty_px:.2f} px."

    def _with_error(self, error: Alignment, detail: Detail, shape: tuple[int, ...]) -> "Placed":
        return replace(
            self,
            uncertainty_px=self.uncertainty_px + error.worst_px(shape),
            edge_uncertainty_px=self.edge_uncertainty_px + detail.worst_px(error),
        )


@dataclass(frozen=True, eq=False)
class _Earlier:
    """A band as it was taken, with the best estimate of its place: that may be too small to be worth taking out."""

    name: str
    image: NDArray[Any]
    valid: NDArray[np.bool_] | None
    placed: Placed


@dataclass(frozen=True)
class _Shift:
    """How far the scene shows a band from some place, amid its edges. That is far surer than its whole place."""

    off_px: tuple[float, float]
    doubt_px: float
    shadow_px: float

    @staticmethod
    def of(link: tuple[Measurement, _Earlier], place: Alignment, detail: Detail) -> "_Shift":
        found, before, amid_px = link[0], link[1].placed, detail.middle().points_px[:1]
        seen = before.alignment.then(found.alignment)
        down, right = (seen.displacement_px(amid_px) - place.displacement_px(amid_px))[0].tolist()
        doubt_px = math.hypot(found.shift_uncertainty_px - found.shadow_px, before.edge_uncertainty_px)
        return _Shift((down, right), doubt_px + found.shadow_px, found.shadow_px)

    def unshaded(self) -> "_Shift":
        return _Shift(self.off_px, self.doubt_px - self.shadow_px, 0.0)

    def exceeds(self, place: Known, slack_px: float) -> bool:
        return math.hypot(*self.off_px) > self.doubt_px + place.uncertainty_px + place.doubt_px + slack_px


class Placer:
    """Takes the bands in order, and says where each lies against the first. It holds three of them at most."""

    def __init__(self) -> None:
        self._earlier: list[_Earlier] = []
        self._drift = Alignment()
        """How far the object seems to have moved since the first band."""
        self._drift_doubt_px = 0.0
        self._began_blank = False

    def place(
        self,
        name: str,
        image: NDArray[Any],
        valid: NDArray[np.bool_] | None = None,
        known: Known | None = None,
        slide: Known | None = None,
        sway_px: float = 0.0,
        other_lamp: bool = False,
        moved: Known | None = None,
    ) -> Placed:
        """Place the next band. The arrays are kept, and must not be changed afterwards.

        Args:
            name: The band's.
            image: (row, column), linear in light and not yet resampled.
            valid: False at pixels to leave out.
            known: Where its filter puts it against the first band, by a target or by earlier captures. The first
                band has none.
            slide: How the whole picture had moved when this band was taken, if it was taken in another sitting.
            sway_px: A bound on how far a shaking bench has left the mean of its frames from the first band's.
            other_lamp: Whether it may be lit from another side than the first band, and no unseen bump could shift it.
            moved: How the object had moved by the end of this band's sitting, if it had.
        """
        detail, shape = detail_of(image), image.shape
        if self._earlier and self._earlier[0].placed.basis == "reference" and self._began_blank:
            known = None  # It is known against a first band that these are not measured against.
        unplaced_px = self._not_yet_seen_px(moved, shape) if known and moved else 0.0
        prior = known and self._now(replace(known, doubt_px=known.doubt_px + unplaced_px), slide)
        link = self._best_link(image, valid, prior, detail)
        first, blank = not self._earlier, not (link or len(detail.points_px))
        if link and not len(detail.points_px):
            detail = Detail.everywhere(shape)
        followed_px, slack_px = 0.0, sway_px + other_lamp * SHADING_PX[1]
        if link and known and moved and unplaced_px and self._came_after(moved, known, slide, link, detail, slack_px):
            self._drift, self._drift_doubt_px = moved.alignment, moved.uncertainty_px
            prior, followed_px, unplaced_px = self._now(known, slide), unplaced_px, 0.0
        if link:
            placed = _by_scene(_without_shadows(link[0], detail, shape), link[1], shape)
            if other_lamp:
                placed = _shaded(placed, SHADING_PX[1]) if unplaced_px else _maybe_shaded(placed, prior, sway_px)
            placed = replace(placed, witnessed=placed.aligned and not placed.shadowed)
            if placed.seen:
                placed = replace(placed, seen=replace(placed.seen, uncertainty_px=placed.uncertainty_px + sway_px))
            if known and prior and not (other_lamp and unplaced_px):
                shift = _Shift.of(link, prior.alignment, detail)
                # Frames that sway to one side blur an edge unevenly, as shading would. One lamp casts no such shade.
                of_shake = shift.unshaded() if not other_lamp else None if placed.shadowed else shift
                prior = _swayed(prior, sway_px, of_shake)
                surely = Alignment(shift.off_px) if shift.exceeds(prior, sway_px) else Alignment()
                placed = self._reconciled(placed, known, prior, surely, detail, shape, steady=slide is None)
                placed = replace(placed, departure_px=max(placed.departure_px, followed_px))
        elif prior:
            placed = _by_known(Placed(Alignment(), "nothing"), _less_sure(prior, sway_px))
        else:
            placed = Placed(Alignment(), "reference", 0, 0) if first and not blank else Placed(Alignment(), "nothing")
        placed = replace(placed, expected=known is not None, moved_px=unplaced_px)
        if blank:
            self._began_blank |= first
            return replace(placed, edge_uncertainty_px=0.0, witnessed=True)
        if not (first or link):
            placed = replace(placed, unrelated=all(_unrelated(image, each.image) for each in self._earlier))
        self._remember(_Earlier(name, image, valid, placed))
        own_px = link[0].edge_uncertainty_px if link and placed.basis == "scene" else 0.0
        own_px *= not (other_lamp and placed.shadowed)
        return _simplest(replace(placed, seen=None) if slide else placed, own_px, detail, shape)

    def go_by(self, name: str, image: NDArray[Any], valid: NDArray[np.bool_] | None, placed: Placed) -> None:
        """Measure the bands to come against one that has been placed already."""
        self._remember(_Earlier(name, image, valid, placed))

    def _now(self, known: Known, slide: Known | None) -> Known:
        """Where the band is expected, with all that the object has moved."""
        moved = self._drift.then(slide.alignment) if slide else self._drift
        doubt_px = known.doubt_px + self._drift_doubt_px + (slide.uncertainty_px if slide else 0)
        return replace(known, alignment=moved.then(known.alignment), doubt_px=doubt_px)

    def _not_yet_seen_px(self, moved: Known, shape: tuple[int, ...]) -> float:
        """The part of the object's movement that the bands so far have not shown."""
        left_px = self._drift.inverse().then(moved.alignment).worst_px(shape)
        return left_px if left_px > self._drift_doubt_px else 0.0

    def _came_after(
        self,
        moved: Known,
        known: Known,
        slide: Known | None,
        link: tuple[Measurement, _Earlier],
        detail: Detail,
        slack_px: float,
    ) -> bool:
        """Whether the band shows the object where it lay at the end, and surely not where it was last seen."""
        before = self._now(known, slide)
        after = moved.alignment.then(self._drift.inverse()).then(before.alignment)
        if _Shift.of(link, after, detail).exceeds(before, slack_px + moved.uncertainty_px):
            return False
        return _Shift.of(link, before.alignment, detail).exceeds(before, slack_px)

    def _best_link(
        self, image: NDArray[Any], valid: NDArray[np.bool_] | None, prior: Known | None, detail: Detail
    ) -> tuple[Measurement, _Earlier] | None:
        """The measurement, against one of the earlier bands, that gives the lowest bound in all."""
        best, least = None, (math.inf, math.inf)
        served = self._earlier[-1].placed.through if self._earlier else None
        for earlier in sorted(self._earlier, key=lambda each: each.name != served):
            if least[0] <= GOOD_PX or (best and earlier.placed.edge_uncertainty_px > least[0]):
                continue
            both = valid if earlier.valid is None else earlier.valid if valid is None else valid & earlier.valid
            expected = earlier.placed.alignment.inverse().then(prior.alignment) if prior else None
            found = measure_near(earlier.image, image, both, expected, detail if len(detail.points_px) else None)
            if found:
                bounds = earlier.placed.edge_uncertainty_px + found.edge_uncertainty_px, found.edge_uncertainty_px
                if bounds < least:
                    best, least = (found, earlier), bounds
        return best

    def _reconciled(
        self,
        scene: Placed,
        known: Known,
        prior: Known,
        surely: Alignment,
        detail: Detail,
        shape: tuple[int, ...],
        steady: bool,
    ) -> Placed:
        """The better of the scene and what was known where they agree, and the scene where they do not.

        The band is `surely` shifted so far from the `prior`, however loosely its corners are known.
        """
        departure = scene.alignment.then(prior.alignment.inverse())
        rigid = Alignment(departure.shift_px, rotation_deg=departure.rotation_deg)
        if known.fresh and departure.then(rigid.inverse()).worst_px(shape) < OWN_FRINGES_PX:
            # The target has just measured the optics, and an object can only move as a whole.
            departure, scene = rigid, replace(scene, alignment=rigid.then(prior.alignment))
        off_px, doubt_px = detail.worst_px(departure), scene.edge_uncertainty_px
        if off_px > doubt_px + known.uncertainty_px:
            if known.fresh and math.hypot(*scene.alignment.shift_px) < min(doubt_px, off_px / 4):
                # No bump just undoes a wedge. What lies still is a pattern of the sensor or of the white.
                return _by_known(replace(scene, seen=None), prior)
            if steady:
                self._drift = self._drift.then(rigid)
                # Unless a target has just been seen, it may as well be the filter that has moved.
                self._drift_doubt_px = doubt_px + (0 if known.fresh else self._drift.worst_px(shape))
            return replace(scene, departure_px=off_px)
        if (borne_out_px := self._drift_doubt_px - doubt_px - off_px) > 0:
            prior = replace(prior, doubt_px=prior.doubt_px - borne_out_px)
            self._drift_doubt_px -= borne_out_px
        by_known = _by_known(scene, prior)
        if scene.shadowed:
            return by_known
        # So good a witness may have seen a movement that it cannot prove.
        by_known = by_known._with_error(departure if doubt_px < LIMIT_PX else surely, detail, shape)
        if by_known.edge_uncertainty_px <= doubt_px or (
            by_known.aligned and by_known.uncertainty_px < scene.uncertainty_px
        ):
            return by_known
        return scene

    def _remember(self, band: _Earlier) -> None:
        """Keep the first band, so that errors do not add up, and the last, which is the likeliest to look the same.

        Between them stands the band that the last was measured against, so that a long chain has few links.
        """
        newest_first = self._earlier[:0:-1]
        kept = sorted(newest_first, key=lambda each: (each.name != band.placed.through, not each.placed.aligned))[:1]
        self._earlier = [*self._earlier[:1], *kept, band]


def band_label(name: str) -> str:
    """A band's name as a sentence needs it. Bands without names are called "band 1" and so on already."""
    return name if name.startswith("band ") else f"band {name}"


def _without_shadows(found: Measurement, detail: Detail, shape: tuple[int, ...]) -> Measurement:
    """No displacement at all, where shading could be the whole of it."""
    if not (found.shadow_px and (size_px := detail.worst_px(found.alignment)) < found.edge_uncertainty_px):
        return found
    bounds = found.uncertainty_px + found.alignment.worst_px(shape), found.edge_uncertainty_px + size_px
    return replace(found, alignment=Alignment(), uncertainty_px=bounds[0], edge_uncertainty_px=bounds[1])


def _maybe_shaded(scene: Placed, prior: Known | None, sway_px: float) -> Placed:
    """With room for shading that moves all edges alike. One picture cannot tell that from a shift."""
    off_px = math.dist(scene.alignment.shift_px, prior.alignment.shift_px if prior else (0, 0))
    least_px, most_px = SHADING_PX
    if off_px < max(least_px, sway_px) + (prior.uncertainty_px if prior else 0) or (prior and off_px > most_px):
        return scene
    return _shaded(scene, min(off_px, most_px))


def _shaded(scene: Placed, by_px: float) -> Placed:
    bounds_px = [each + by_px for each in (scene.uncertainty_px, scene.edge_uncertainty_px)]
    return replace(scene, uncertainty_px=bounds_px[0], edge_uncertainty_px=bounds_px[1], shadowed=True, seen=None)


def _less_sure(prior: Known, by_px: float) -> Known:
    return replace(prior, doubt_px=math.hypot(prior.uncertainty_px + prior.doubt_px, by_px) - prior.uncertainty_px)


def _swayed(prior: Known, sway_px: float, shift: _Shift | None) -> Known:
    """A filter's place, moved towards the scene's by as much as the bench's shake is the less sure of the two."""
    if not sway_px or shift is None or math.isinf(shift.doubt_px):
        return _less_sure(prior, sway_px)
    if shift.exceeds(prior, sway_px):
        return prior  # No shake explains that.
    down, right = (each / (1 + (shift.doubt_px / sway_px) ** 2) for each in shift.off_px)
    moved = replace(prior, alignment=prior.alignment.then(Alignment((down, right))))
    return _less_sure(moved, sway_px * shift.doubt_px / math.hypot(sway_px, shift.doubt_px))


def _by_scene(found: Measurement, earlier: _Earlier, shape: tuple[int, ...]) -> Placed:
    before, points_px = earlier.placed, Detail.everywhere(shape).points_px
    alignment, first = before.alignment.then(found.alignment), before.alignment.displacement_px(points_px)
    # Two sets of lens terms do not quite add up to a third.
    lost = first + found.alignment.displacement_px(points_px + first) - alignment.displacement_px(points_px)
    lost_px = float(np.linalg.norm(lost, axis=1).max())
    uncertainty_px = before.uncertainty_px + found.uncertainty_px + lost_px
    shadowed = found.shadow_px > 0 or (before.shadowed and before.basis == "scene")
    return Placed(
        alignment,
        "scene",
        uncertainty_px,
        min(before.edge_uncertainty_px + found.edge_uncertainty_px + lost_px, uncertainty_px),
        through=earlier.name,
        residual_px=found.residual_px,
        shadowed=shadowed,
        seen=Known(alignment, uncertainty_px, "captures") if uncertainty_px < 1 and not shadowed else None,
    )


def _by_known(scene: Placed, prior: Known) -> Placed:
    bound_px = prior.uncertainty_px + prior.doubt_px + scene.residual_px
    basis: Basis = "target" if prior.fresh else "kept"
    return replace(scene, alignment=prior.alignment, basis=basis, uncertainty_px=bound_px, edge_uncertainty_px=bound_px)


def _simplest(placed: Placed, own_px: float, detail: Detail, shape: tuple[int, ...]) -> Placed:
    """Without what is too small or too doubtful to be worth resampling for. The bounds take it in."""
    full = placed.alignment
    if full.worst_px(shape) < NEGLIGIBLE_PX or (detail.worst_px(full) < LIKELY * own_px and not placed.departure_px):
        return replace(placed, alignment=Alignment())._with_error(full, detail, shape)
    plain = Alignment(full.shift_px, full.scale)
    if (rest := plain.inverse().then(full)).worst_px(shape) < NEGLIGIBLE_PX / 2:
        return replace(placed, alignment=plain)._with_error(rest, detail, shape)
    return placed


def _unrelated(image: NDArray[Any], other: NDArray[Any]) -> bool:
    """Whether neither their tones nor their edges go together. A chart's tones need not, from band to band."""
    if min(image.shape) < LEAST_SIDE_PX or min(contrast(thumbnail(each)) for each in (image, other)) < STRUCTURED:
        return False
    tones = np.array([thumbnail(each).ravel() for each in (image, other)])
    edges = np.array(
        [np.sqrt(np.hypot(*np.gradient(cells(sample(each), 2).mean(axis=2)))).ravel() for each in (image, other)]
    )
    pairs = [each[:, np.isfinite(each).all(axis=0)] for each in (tones, edges)]
    with np.errstate(all="ignore"):
        return all(pair.shape[1] >= 64 and abs(np.corrcoef(pair)[0, 1]) < UNRELATED for pair in pairs)
