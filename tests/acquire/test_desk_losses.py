"""How the errors of several flaws add up, on the second bench."""

import numpy as np
from desk.captures import capture_on, check
from desk.scoring import ERROR

from bandrig.acquire.develop.checks.losses import Loss, settled
from bandrig.acquire.develop.checks.sharpness import _allowing_for_doubt
from bandrig.analysis.quality.blur import Blur


def test_an_ordinary_desk_passes():
    result, error, _ = capture_on("painting", defocus_px=(0, 0.45), shake_px=0.1, black_jitter_counts=4, side_px=96)
    assert result.verdict == "pass" and error < ERROR and "shook" in check(result, "movement").detail


def test_flaws_that_are_each_harmless_add_up():
    result, error, _ = capture_on(defocus_px=(0.45, 0), bow=0.045, texture=0.02, side_px=96)
    assert result.verdict == "warn" and error > ERROR
    assert max(each.error or 0 for each in result.bands[0].checks) < ERROR


def test_a_blur_that_unlike_bands_may_hide_counts_as_an_error():
    cells = np.geomspace(1e-2, 1e-4, 16) * np.ones((16, 1))
    sure, unsure = (Blur((4, 4), cells, 0, np.zeros(16), doubt_px2**2) for doubt_px2 in (0.05, 0.3))
    sharp = Loss("focus", np.zeros((4, 4)), "It is as sharp as any band.", "")
    assert _allowing_for_doubt(sharp, sure, sure) is sharp
    assert settled([_allowing_for_doubt(sharp, unsure, sure)], np.zeros((4, 4)))[0].result == "warn"


def test_a_chance_error_adds_more_to_a_sure_one_of_its_kind_than_to_one_at_edges():
    def verdicts(lifts):
        sure = Loss("linearity", np.full((4, 4), 0.007**2), "", "", lifts=lifts)
        chance = Loss("flicker", np.full((4, 4), 0.004**2), "", "", lifts="by chance")
        return [each.result for each in settled([sure, chance], np.zeros((4, 4)))]

    assert verdicts("no") == ["pass", "pass"] and verdicts("surely") == ["warn", "pass"]
