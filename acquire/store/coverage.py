"""How much of an object a capture covers: what was asked for, and the tiles and planes that this came to.

Positions are a drive's micrometres from where the operator left it. A focus is that of the first band.
"""

from typing import Literal

from pydantic import BaseModel, ConfigDict

Pair = tuple[float, float]


class Extent(BaseModel):
    """What was asked for, beyond one plane of one field.

    Attributes:
        stack: `auto`, or the first plane, the last and the step.
        area_mm: Width and height.
    """

    model_config = ConfigDict(frozen=True)

    stack: Literal["auto"] | tuple[float, float, float] | None = None
    area_mm: Pair | None = None
    autofocus: bool = False


class StagePlace(BaseModel):
    """One place of the stage.

    Attributes:
        stage_um: Its x and y.
        corner_px: The (row, column) in the cube at which the stage says that its picture begins.
        planes_um: In the order of taking. The first is the one that suits it best.
    """

    model_config = ConfigDict(frozen=True)

    stage_um: Pair = (0.0, 0.0)
    corner_px: Pair = (0.0, 0.0)
    planes_um: tuple[float, ...] = (0.0,)


class Coverage(BaseModel):
    """What the survey of the object settled. Each band's main shot is the first plane of the first tile.

    Attributes:
        size_px: The cube's rows and columns.
        focus_offsets_um: How much further each band is focused than the first. None leaves the focus alone.
        stated_offsets_um: Those of the rig file, with which the references were taken.
        slide_px_per_um: How far the picture moves down and right as the focus rises, where that was measured.
        stage_px_per_um: How far the field moves down and right over the object for x, and the same for y.
        width_um: The defocus that leaves a quarter of the detail, where that was measured.
        by_hand: Whether the operator makes the moves, which then cannot be repeated exactly.
        walk_step_um: The first step of a stack that goes on by hand for as long as the pictures call for it.
    """

    model_config = ConfigDict(frozen=True)

    size_px: tuple[int, int]
    tiles: tuple[StagePlace, ...] = (StagePlace(),)
    focus_offsets_um: tuple[float, ...] | None = None
    stated_offsets_um: tuple[float, ...] = ()
    slide_px_per_um: Pair | None = None
    stage_px_per_um: tuple[Pair, Pair] | None = None
    width_um: float | None = None
    by_hand: bool = False
    walk_step_um: float | None = None
    walk_limits_um: Pair = (-1e6, 1e6)

    def slid_px(self, band: int) -> Pair:
        """How far the slide has moved a band from where the registration target showed it."""
        if not (self.slide_px_per_um and self.focus_offsets_um):
            return 0.0, 0.0
        own_um, first_um = (self.focus_offsets_um[each] - self.stated_offsets_um[each] for each in (band, 0))
        return self.slide_px_per_um[0] * (own_um - first_um), self.slide_px_per_um[1] * (own_um - first_um)

    def axes(self, tile: int, plane_um: float, band: int) -> dict[str, float]:
        """Where the drives stand for a shot. Those that it does not use are left out."""
        stage = dict(zip("xy", self.tiles[tile].stage_um, strict=True)) if self.stage_px_per_um else {}
        return stage | ({"focus": plane_um + self.focus_offsets_um[band]} if self.focus_offsets_um else {})
