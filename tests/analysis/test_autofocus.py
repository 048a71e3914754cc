import numpy as np
import pytest
from relief_support import defocused, dome, painted

from bandrig.analysis.relief.autofocus import band_offset, survey

SHAPE = (128, 192)
SCENE = painted(SHAPE, 2)
LIMITS = (-1000, 1000)


class Microscope:
    def __init__(self, height_um, px_per_um, scene=SCENE[0], offset_um=0):
        self.height_um, self.px_per_um, self.scene, self.looks = height_um + offset_um, px_per_um, scene, []

    def __call__(self, position):
        assert LIMITS[0] <= position <= LIMITS[1]
        self.looks.append(position)
        image = defocused(self.scene, self.px_per_um * (position - self.height_um))
        image += np.random.default_rng(len(self.looks)).normal(0, 0.006, SHAPE)
        return lambda: (image, np.zeros(SHAPE, bool))


@pytest.mark.parametrize(("height_um", "px_per_um"), [(0, 0.02), (35, 0.3), (-400, 0.03), (700, 0.01), (3, 0.004)])
def test_autofocus_needs_no_idea_of_the_depth_of_field(height_um, px_per_um):
    look = Microscope(height_um, px_per_um)
    relief = survey(look, 0, 30, LIMITS, whole=False)
    assert abs(relief.best - height_um) * px_per_um < 0.2 and len(look.looks) <= 16
    assert 0.4 < relief.step * px_per_um < 1.0


def test_the_planes_cover_the_relief_and_little_more():
    look = Microscope(dome(SHAPE, -60, 240), 0.03)
    relief = survey(look, 0, 30, LIMITS)
    planes = relief.planes(relief.step, LIMITS)
    assert np.allclose(np.diff(planes), relief.step) and len(look.looks) <= 24
    assert -60 - 2 * relief.step < planes[0] < -55 and 235 < planes[-1] < 240 + 2 * relief.step


def test_a_far_terrace_is_found_and_the_gap_gets_no_planes():
    look = Microscope(np.where(np.arange(SHAPE[1]) < 96, 0, 450) + np.zeros(SHAPE), 0.03)
    relief = survey(look, 0, 30, LIMITS)
    planes = relief.planes(relief.step, LIMITS)
    assert max(np.abs(planes - level).min() for level in (0, 450)) < relief.step / 2 and len(planes) <= 10


def test_planes_go_up_to_the_limit_and_a_blank_picture_has_no_focus():
    relief = survey(Microscope(dome(SHAPE, 700, 1200), 0.02), 800, 30, LIMITS)
    assert relief.planes(relief.step, LIMITS)[-1] == 1000
    blank = Microscope(0, 0.03, np.full(SHAPE, 0.5))
    assert survey(blank, 0, 30, LIMITS) is None and len(blank.looks) < 14


@pytest.mark.parametrize("height_um", [20, dome(SHAPE, -60, 140)], ids=["flat", "domed"])
@pytest.mark.parametrize("offset_um", [0, 45, -170])
def test_a_bands_offset(height_um, offset_um):
    relief = survey(Microscope(height_um, 0.03), 0, 30, LIMITS, whole=False)
    look = Microscope(height_um, 0.03, SCENE[1], offset_um)
    assert band_offset(look, relief, 0, LIMITS) == pytest.approx(offset_um, abs=6)
    assert len(look.looks) <= (3 if offset_um == 0 else 10)
    assert band_offset(Microscope(0, 0.03, np.full(SHAPE, 0.5)), relief, 0, LIMITS) is None
