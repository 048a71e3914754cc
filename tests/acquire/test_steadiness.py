"""Whether the frames of one average show the same thing."""

import numpy as np
import pytest
from desk.physics import Desk

from bandrig.acquire.engine.steadiness import Steadiness


def upset_of(frames):
    steadiness = Steadiness(4095)
    for frame in frames:
        steadiness.add(np.clip(frame, 0, 4095).astype(np.uint16))
    return steadiness.upset()


def test_clipped_pixels_are_not_foreign_under_a_wandering_black_level_but_a_clipped_block_in_one_frame_is():
    def upset(seed, torn):
        rng, picture, steadiness = (
            np.random.default_rng(seed),
            np.tile(np.linspace(500, 3000, 128), (96, 1)),
            Steadiness(4095),
        )
        picture[40:52, 60:72] = 9000
        for number in range(8):
            frame = np.minimum(rng.normal(picture, 10) + 26 * rng.normal(), 4095).astype(np.uint16)
            frame[8:16, 8:16] |= 4095 * (torn and number == 4)
            steadiness.add(frame)
        return steadiness.upset()

    assert not any(upset(seed, False) for seed in range(15)) and upset(0, True)


def test_first_frames_with_the_last_exposure_show_although_the_black_wanders():
    def upset(seed, early_counts):
        rng, steadiness = np.random.default_rng(seed), Steadiness(4095, suspect_frames=5)
        for number in range(8):
            level = (early_counts if number < 3 else 300) + 12 * rng.normal()
            steadiness.add(rng.normal(level, 5, (32, 32)).astype(np.uint16))
        return steadiness.upset()

    assert [{upset(seed, counts) for seed in range(10)} for counts in (300, 400)] == [{None}, {"level"}]


def test_glints_on_a_plain_card_are_not_foreign_under_a_wandering_black_level():
    def upset(seed):
        rng, picture = np.random.default_rng(seed), np.full((64, 64), 300.0)
        picture[20:24, 32:36] = 3500
        return upset_of(rng.normal(picture, 5) + 20 * rng.normal() for _ in range(8))

    assert not any(upset(seed) for seed in range(40))


@pytest.mark.parametrize("torn", [0, 3, 7])
def test_a_torn_frame_of_a_plain_picture_is_no_movement_wherever_it_comes(torn):
    frames = np.random.default_rng(1).poisson(900, (8, 64, 64))
    frames[torn, 20:32] = 0
    assert upset_of(frames) == "foreign"


def test_a_white_under_a_flickering_lamp_has_no_foreign_pixels():
    shading = 1 - 0.16 * np.square(np.mgrid[-1:1:96j, -1:1:96j]).sum(axis=0)
    for rng in map(np.random.default_rng, range(6)):
        assert not upset_of(rng.normal(3400 * shading * rng.normal(1, 0.045), 25) for _ in range(64))


def test_a_jump_of_any_length_shows_early_in_a_long_shot():
    picture, rng = 3000 * Desk("manuscript", 3, 96, 1, lens_px=0.5).truth()[0], np.random.default_rng(0)
    for jump_px in np.ndindex(3, 6):
        places = [(0, 0)] * 4 + [jump_px] * 14
        frames = (rng.normal(picture[down:, right:][:88, :88], 15) for down, right in places)
        assert upset_of(frames) == ("moved" if any(jump_px) else None)
