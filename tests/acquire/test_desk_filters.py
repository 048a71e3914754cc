"""Filters that are swapped, dirty or not in the beam, on the second bench."""

import numpy as np
import pytest
from desk.captures import capture_on, named
from desk.physics import Desk
from desk.plug_in import opened
from desk.scoring import ERROR

import bandrig


def test_the_usual_whites_show_swapped_filters_a_dirty_one_and_an_ageing_lamp(tmp_path, caplog):
    desk = Desk("card", 3, 32, 4)

    def references():
        with opened(desk, setup={"kept": str(tmp_path / "kept.yaml")}, references={"settle_limit_s": 0}) as rig:
            checks = bandrig.capture_references(rig, tmp_path / "references.h5", force=True).checks
        return [next(each for each in of_band if each.name == "usual white") for of_band in checks.values()]

    assert {each.result for each in references()} == {"not checked"}
    desk.quirks.swapped = (0, 1)
    assert [each.result for each in references()] == ["fail", "fail", "pass", "pass"] and desk.fired["swapped"]
    desk.quirks.swapped, desk.quirks.lamp_level = (), 0.6
    assert all(each.result == "pass" and "aged" in each.detail for each in references()) and "ageing" in caplog.text
    desk.throughput[2] *= 0.7
    assert [each.result for each in references()] == ["pass", "pass", "warn", "pass"]


def test_bands_beyond_the_generic_sensor_curve_need_no_curves(caplog):
    result, error, _ = capture_on(keys={"centres_nm": [340, 550, 1100]}, bands=3)
    assert result.verdict == "pass" and error < 0.004 and not caplog.text
    assert np.array_equal(result.cube.wavelength_nm, [340, 550, 1100])


@pytest.mark.parametrize("quirks", [{"flicker": 0.01}, {"drift_per_min": 0.1}])
def test_a_wrong_slot_shows_on_a_plain_card_under_an_unsteady_lamp(quirks):
    result, error, desk = capture_on("card", keys={"references": {"settle_limit_s": 5}}, stuck_in_band=1, **quirks)
    assert desk.fired["stuck"] and error > ERROR and "slot" in named(result)


def test_filters_that_are_swapped_between_two_lamps_show_in_the_usual_whites(tmp_path):
    desk = Desk("card", 3, 32, 3, lit_from_deg=(0, 120, 240))

    def results():
        with opened(desk, setup={"kept": str(tmp_path / "kept.yaml")}, references={"settle_limit_s": 0}) as rig:
            checks = bandrig.capture_references(rig, tmp_path / "references.h5", force=True).checks
        return [each.result for of_band in checks.values() for each in of_band if each.name == "usual white"]

    results()
    desk.quirks.swapped = (0, 1)
    assert results() == ["fail", "fail", "pass"] and desk.fired["swapped"]
    desk.quirks.swapped = ()
    desk.throughput[:2] *= (0.8, 1.25)
    assert results() == ["warn", "warn", "pass"]
    desk.throughput[1] /= 1.25
    assert results() == ["pass"] * 3


@pytest.mark.parametrize("thing", ["chart", "painting"])
def test_a_wrong_slot_shows_although_a_bent_response_spoils_the_match(thing):
    result, error, desk = capture_on(thing, stuck_in_band=1, bow=0.03)
    assert desk.fired["stuck"] and error > ERROR and "slot" in named(result)
