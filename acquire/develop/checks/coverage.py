"""What the planes of a stack and the tiles of a mosaic add to a band's checks."""

import math
from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from bandrig.acquire.develop.checks.grading import failed, graded, passed, unchecked, warned
from bandrig.acquire.develop.glow import FAINT
from bandrig.acquire.develop.tiles import TileFacts
from bandrig.acquire.store.parts import Place
from bandrig.acquire.store.records import Check, Session, Take
from bandrig.analysis.mosaic.blending import covered
from bandrig.analysis.mosaic.placing import Layout, Seam
from bandrig.analysis.provenance import worst
from bandrig.analysis.registration import Alignment

LIMIT_PX = 0.3
JOLTS_PX = (0.6, 1.5)
LEVEL_STEPS = (0.01, 0.05)
PLANE_STEPS = (0.02, 0.05)
"""Blur carries some light into the field and out of it, so planes may differ more than overlaps do."""
UNSHARP_SHARES = (0.01, 0.5)
DARKEST_LEVEL = 0.02


def coverage_checks(
    of_main: Sequence[Check],
    band: int,
    session: Session,
    tiles: Sequence[TileFacts],
    moved_px: Sequence[float],
    layout: Layout,
    lens: Alignment,
    takes: Mapping[Place, Take],
) -> tuple[Check, ...]:
    """The checks of the main shot, with those that the other shots know better, and those of their own."""
    checks = {check.name: check for check in of_main}
    for check in (*_flaws(band, session, tiles, takes), *_moves(session, moved_px, takes)):
        if worst([check.result, checks[check.name].result]) != worst([checks[check.name].result]):
            checks[check.name] = check
    if session.asked.stack:
        checks["focus"] = _sharpness(band, session, tiles)
    if session.asked.area_mm:
        checks |= {check.name: check for check in (_levels(band, session, layout), *_places(session, layout, lens))}
    return tuple(checks.values())


def _where(session: Session, *tiles: int) -> str:
    """The middle of these tiles, as words that follow a noun."""
    assert session.coverage
    if len(session.coverage.tiles) == 1:
        return ""
    corner_px = np.mean([session.coverage.tiles[tile].corner_px for tile in tiles], axis=0)
    row, column = corner_px + np.array(session.conditions.size_px) / 2
    return f" near row {row:,.0f}, column {column:,.0f}"


def _faintest(band: int, session: Session) -> float:
    """Steps in level are judged against at least this, or a picture that is all but black would have large ones."""
    if session.references == "none":
        return DARKEST_LEVEL * session.conditions.full_scale
    return FAINT if session.conditions.bands[band].glow else DARKEST_LEVEL


def _flaws(band: int, session: Session, tiles: Sequence[TileFacts], takes: Mapping[Place, Take]) -> Iterator[Check]:
    """Under the names of the main shot's checks."""
    for place, take in takes.items():
        if take.upset:
            detail = f"The frames of a shot{_where(session, place.tile)} did not agree, though it was taken twice."
            name = "movement" if take.upset == "moved" else "frames"
            yield (warned if session.references == "none" else failed)(
                name, detail, "Steady the bench and the lamp, and retake the band."
            )
    for tile, facts in enumerate(tiles):
        detail = f"The picture jumped by {facts.jolt_px[band]:.1f} px between two planes{_where(session, tile)}."
        remedy = "Steady the object, and the focus drive's carriage, and capture it again."
        yield graded("movement", float(facts.jolt_px[band]), JOLTS_PX, detail, remedy)
        order = np.argsort(
            [takes[Place(tile, plane)].axes.get("focus", 0.0) for plane in range(facts.plane_levels.shape[1])]
        )
        # Focus changes the level smoothly if at all, and a lamp that fails does not.
        levels = facts.plane_levels[band, order]
        step = float(np.abs(np.diff(levels)).max(initial=0) / max(float(np.median(levels)), _faintest(band, session)))
        detail = f"The level changes by {step:.1%} from one plane to the next{_where(session, tile)}."
        limits = (2 * PLANE_STEPS[1], math.inf) if session.references == "none" else PLANE_STEPS
        yield graded("frames", step, limits, detail, "Check the lamp, and retake the band.")


def _moves(session: Session, moved_px: Sequence[float], takes: Mapping[Place, Take]) -> Iterator[Check]:
    for tile, by_px in enumerate(moved_px):
        detail = f"The band lay {by_px:.1f} px from its place{_where(session, tile)}, and was aligned there."
        # Bands of two sittings are expected to differ by what the stage's return does.
        if takes[Place(tile)].sitting == takes[Place()].sitting == 0:
            remedy = "If the object was moved, retake the band."
            yield graded("alignment", by_px, (2 * LIMIT_PX, math.inf), detail, remedy)


def _sharpness(band: int, session: Session, tiles: Sequence[TileFacts]) -> Check:
    if not any(facts.measured_share for facts in tiles):
        return unchecked("focus", "detail that is sharper in one plane than in another. The heights are guesses")
    shares = np.array([facts.unsharp_shares[band] for facts in tiles])
    share, side = float(shares.sum(axis=1).mean()), int(shares.sum(axis=0).argmax())
    if share < 0.001:
        measured = np.mean([facts.measured_share for facts in tiles])
        return passed("focus", f"Every part was sharp in some plane. Heights were measured on {measured:.0%} of it.")
    lies = ("below the lowest", "between two", "above the highest")[side]
    detail = (
        f"{share:.1%} of the picture is sharp in no plane, and is flagged. Most of that lies {lies}"
        f"{_where(session, int(shares.sum(axis=1).argmax()))}."
    )
    auto = session.asked.stack == "auto"
    remedy = (
        "Widen `axes.focus.travel_um`, or give --stack FROM:TO:STEP."
        if auto
        else "Take more planes, or give --stack auto."
    )
    return graded("focus", share, UNSHARP_SHARES, detail, remedy)


def _levels(band: int, session: Session, layout: Layout) -> Check:
    if not layout.seams:
        return passed("overlap levels", "One tile covers the area.")
    steps = layout.level_steps(_faintest(band, session))[:, band]
    seam = layout.seams[int(steps.argmax())]
    detail = f"Tiles differ by up to {steps.max():.1%} where they overlap{_where(session, seam.first, seam.second)}."
    if session.references == "none":
        return graded(
            "overlap levels", steps.max(), (LEVEL_STEPS[0], math.inf), detail, "Correct uneven light with references."
        )
    remedy = "Check the lamp, and that the white was taken at the object's height. Then retake the band."
    return graded("overlap levels", steps.max(), LEVEL_STEPS, detail, remedy)


def _places(session: Session, layout: Layout, lens: Alignment) -> Iterator[Check]:
    assert session.coverage
    misfit_px, name = layout.worst_misfit_px, "overlap places"
    given_px = np.array([tile.corner_px for tile in session.coverage.tiles])
    placed = np.delete(layout.corners_px - given_px @ layout.stage.T, layout.by_stage, axis=0)
    # Fitting the stage's scale and angle has used up three tiles.
    stage_px = math.sqrt(np.square(placed - placed.mean(axis=0)).sum() / (len(placed) - 3)) if len(placed) > 3 else None
    if misfit_px > LIMIT_PX:
        seam = layout.seams[int(np.nanargmax(layout.misfit_px))]
        detail = (
            f"An overlap{_where(session, seam.first, seam.second)} is {misfit_px:.1f} px from where the others put it."
        )
        remedy = "Fix the object to the stage, so that it cannot slip, and capture it again."
        yield graded(name, misfit_px, (LIMIT_PX, 3.0), detail, remedy)
    elif not (lost := layout.by_stage):
        yield passed(name, f"The overlaps agree within {misfit_px:.2f} px.")
    else:
        which = f"Bare overlaps leave {len(lost)} of the tiles, as{_where(session, lost[0])}, where the stage says"
        remedy = "That matters only if they hold detail. Then shift the object a little, or zoom out."
        if stage_px is None:
            yield warned(name, f"{which}, and too few others show how well it says that.", remedy)
        else:
            detail = f"{which}. It put the others within {stage_px:.2f} px."
            yield graded(name, stage_px, (LIMIT_PX, math.inf), detail, remedy)
    if bent := layout.most_bent:
        yield _distortion(session, bent, lens)
    share = _gap_share(session.coverage.size_px, session.conditions.size_px, layout)
    detail = f"{share:.2%} of the area is in no tile, and is flagged." if share else "The tiles cover the area."
    yield graded(
        "coverage", share, (0.001, 0.05), detail, "Check that the stage goes where it is sent, and capture it again."
    )


def _distortion(session: Session, bent: Seam, lens: Alignment) -> Check:
    lens_px = lens.worst_px(session.conditions.size_px)
    detail = f"The lens's distortion of {lens_px:.1f} px was taken out. " * (lens_px > 0)
    detail += f"Parts of an overlap lie up to {bent.bend_px:.1f} px apart{_where(session, bent.first, bent.second)}."
    remedy = "See that the object cannot turn, and that the stage lies square to the view. Or crop the camera's frame."
    return graded("distortion", bent.bend_px, (LIMIT_PX, 3.0), detail, remedy)


def _gap_share(size_px: tuple[int, int], frame_px: tuple[int, int], layout: Layout) -> float:
    lines = [np.linspace(0, size - 1, min(size, 512)) for size in size_px]
    reached = np.zeros([len(each) for each in lines], bool)
    for corner in layout.corners_px:
        spans = [covered(at, frame, slice(0, size)) for at, frame, size in zip(corner, frame_px, size_px, strict=True)]
        reached[np.ix_(*((span.start <= at) & (at < span.stop) for span, at in zip(spans, lines, strict=True)))] = True
    return float(1 - reached.mean())
