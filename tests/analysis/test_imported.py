"""Another program's dark and white are matched to their cube by what the files state, and the result is judged."""

from pathlib import Path

import numpy as np
import pytest
from formats_support import write_envi

from bandrig import Cube, Flag, InputError, correct_imported, open_cube
from support import run

NM = [450, 500, 550, 600]
SHAPE = (4, 40, 48)
TRUTH = np.random.default_rng(0).uniform(0.2, 0.8, SHAPE)
SPAN = np.array([600.0, 3000, 2000, 1200])[:, None, None] * np.ones(SHAPE)


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def counts(signal, seed=0, full_scale=4095):
    return np.random.default_rng(seed).normal(100 + signal, 2).round().clip(0, full_scale).astype("u2")


RAW, DARK, WHITE = counts(TRUTH * SPAN, 1), counts(0 * SPAN, 2), counts(SPAN, 3)


def corrected(raw=RAW, dark=DARK, white=WHITE, **options):
    done = correct_imported(raw, "o.h5", dark=dark, white=white, force=True, **options)
    with open_cube("o.h5") as cube:
        assert cube.provenance.findings == done.provenance.findings
        return cube.data[:], cube.flags[:], cube.provenance


def assert_right(values, truth=TRUTH):
    assert np.sqrt(np.mean((values - truth) ** 2)) < 0.005


def test_a_clean_correction_passes_and_says_what_was_not_checked():
    values, flags, past = corrected()
    assert_right(values)
    assert past.verdict == "pass" and not flags.any() and {"drift", "exposure", "band order"} <= set(past.unchecked)


@pytest.mark.parametrize("key", ["wavelength_nm", "names"])
@pytest.mark.parametrize("given", [None, "451,501,551,601"])
def test_bands_are_matched_by_wavelength_or_name(key, given):
    labels, order = np.array(NM if key == "wavelength_nm" else list("abcd")), [2, 0, 3, 1]
    white = Cube(WHITE[order], **{key: labels[order].tolist()})
    assert_right(corrected(Cube(RAW, **{key: labels.tolist()}), white=white, wavelength_nm=given)[0])


def test_a_white_with_more_bands_serves_and_one_that_lacks_a_band_does_not():
    assert_right(corrected(Cube(RAW[1:3], NM[1:3]), Cube(DARK, NM), Cube(WHITE, NM))[0], TRUTH[1:3])
    with pytest.raises(InputError, match="no one band named 'a'"):
        corrected(Cube(RAW, names=tuple("abcd")), white=Cube(WHITE, names=tuple("bcde")))


def test_a_white_of_another_exposure_is_refused_or_scaled():
    raw, white = write_envi("raw", RAW, "tint = 20"), write_envi("white", counts(SPAN / 2), "tint = 10")
    with pytest.raises(InputError, match=r"10 ms.*20 ms"):
        corrected(raw, white=white)
    values, _, past = corrected(raw, white=white, white_dark=write_envi("its_dark", DARK, "tint = 10"))
    assert np.sqrt(np.mean((values - TRUTH) ** 2)) < 0.006 and past.verdict == "pass"
    assert corrected(raw, white=white, white_dark=write_envi("its_dark", DARK, "tint = 20"))[2].verdict == "warn"
    with pytest.raises(InputError, match="dark does not fit"):
        corrected(raw, write_envi("dark", DARK, "tint = 5"))


def test_a_white_of_another_gain_is_refused():
    with pytest.raises(InputError, match=r"another gain.*6 and not 0"):
        corrected(write_envi("raw", RAW, "gain = 0"), white=write_envi("white", WHITE, "gain = 6"))


def test_a_white_that_lies_under_its_dark_has_had_it_subtracted():
    span = SPAN * [[[0.1]], [[1]], [[1]], [[1]]]
    raw, white = counts(0.5 * span), span.astype("f4")[:, :1]
    with pytest.raises(InputError, match="raw white cannot"):
        corrected(raw, white=Cube(white))
    assert np.median(corrected(raw, white=Cube(white), white_dark="none")[0], axis=(1, 2)) == pytest.approx(
        0.5, abs=0.01
    )


def test_a_band_that_is_lost_is_named():
    span = SPAN * [[[1]], [[1]], [[1]], [[0]]]
    values, _, past = corrected(Cube(counts(TRUTH * span), NM), white=counts(span, 3))
    assert np.isnan(values[3]).all() and past.findings[0].startswith("FAIL, starved, band 600 nm")


def test_a_shaded_white_of_another_height_is_no_line_scan():
    shading = 1 - 0.4 * np.linspace(-1, 1, 42)[:, None] ** 2
    with pytest.raises(InputError, match="no line scan"):
        corrected(white=counts(SPAN[:, :1] * shading))
    assert_right(corrected(white=Cube(counts(SPAN[:, :7])))[0])


@pytest.mark.parametrize(("ceiling", "shift"), [(4095, 0), (4095, 4), (3900, 0)])
def test_clipping_is_flagged_without_being_told_the_full_scale(ceiling, shift):
    span = SPAN * np.where(np.arange(4)[:, None, None] == 1, np.linspace(1, 1.5, 48), 1)
    white = counts(span, full_scale=ceiling)
    _, flags, past = corrected(*(each << shift for each in (counts(TRUTH * span, 1), DARK, white)))
    np.testing.assert_array_equal(flags & Flag.CLIPPED > 0, white == ceiling)
    assert past.verdict == "fail" and "overexposure" in past.findings[0]


def test_a_smooth_white_with_a_flat_top_is_not_clipped():
    span = SPAN * np.minimum(1, np.linspace(0.97, 1.03, 48))
    assert not corrected(100 + TRUTH * span, 100 + 0 * span, 100 + span)[1].any()


def test_an_object_that_piles_up_at_255_is_flagged():
    raw, dark, white = ((each // 13).astype("u1") for each in (RAW, DARK, WHITE))
    raw[1, :4, :4] = 255
    assert np.count_nonzero(corrected(raw, dark, white)[1] & Flag.CLIPPED) == 16


def test_a_stated_depth_counts_unless_the_values_pass_it():
    stated = write_envi("raw", RAW << 4, "bit depth = 12")
    assert not corrected(stated, DARK << 4, WHITE << 4)[1].any()


@pytest.mark.parametrize(
    ("parts", "check"),
    [
        ({"raw": counts(SPAN, 5)}, "WARN, object"),
        ({"raw": DARK}, "FAIL, light"),
        ({"dark": None}, "WARN, dark"),
        ({"raw": counts(1.15 * SPAN * (TRUTH > 0.4))}, "FAIL, slot"),
        ({"white": counts(SPAN * np.where(np.arange(48) // 8 % 2, 1, 0.7)), "raw": counts(0.3 * SPAN)}, "WARN, white"),
        ({"dark": DARK * (TRUTH > 0.3)}, "WARN, black level"),
        ({"dark": DARK + 400 * (TRUTH > 0.78)}, "WARN, hot pixels"),
    ],
)
def test_each_check_finds_its_flaw(parts, check):
    assert any(line.startswith(check) for line in corrected(**parts)[2].findings)


def test_the_command_prints_the_verdict_and_fails_with_it():
    for name, values in {"raw": RAW, "dark": DARK, "white": WHITE, "bright": counts(2 * SPAN)}.items():
        write_envi(name, values, "reflectance scale factor = 4095" * (name != "dark"))
    Path("tile.txt").write_text("Wavelength[nm]\tReflectance[%]\n400\t0.99\n700\t0.99\n")
    line = "correct raw.hdr --dark dark.hdr --quantity counts --wavelengths 450-600:50 -o o.h5 --force --white"
    assert "Verdict: pass" in run(*line.split(), "white.hdr", "--white-reflectance", "tile.txt").out
    with open_cube("o.h5") as cube:
        assert_right(cube.data[:], 0.99 * TRUTH)
    assert run(*line.split(), "bright.hdr", "--json", status=3).json["verdict"] == "fail"
