"""The report of a capture that was planned for the least light."""

import numpy as np

from bandrig.analysis.reflectance.rig_model import RigModel
from bandrig.report.page import Page
from bandrig.report.plots import GREY, Plot, shortened
from bandrig.report.spectra_plots import errors_in_words
from bandrig.simulation.design import LightDesign

BANDS_HEADER = ("band", "exposure_ms", "frames", "light_percent", "present_light_percent")


def band_rows(result: LightDesign) -> list[list[object]]:
    """A row of `BANDS_HEADER` for each present band. Light is in percent of all of the present capture's."""
    rig, present = result.rig, result.present
    scale = 100 / present.dose.sum()
    chosen = {
        name: [round(exposure_ms, 3), frames, round(dose, 2)]
        for name, exposure_ms, frames, dose in zip(
            rig.optics.names, rig.exposure_ms.tolist(), rig.frames.tolist(), (scale * rig.dose).tolist(), strict=True
        )
    }
    before = zip(present.optics.names, (scale * present.dose).round(2).tolist(), strict=True)
    return [[name, *chosen.get(name, [None, 0, 0.0]), dose] for name, dose in before]


def _lit_s(rig: RigModel) -> float:
    return float(rig.exposure_ms @ rig.frames) / 1000


def light_summary(result: LightDesign) -> list[str]:
    """What it saves and what it costs, a sentence each."""
    share, present = result.light_share, result.present
    saving = f", and so saves {1 - share:.1%}" if share < 1 else ""
    dropped = [name for name in present.optics.names if name not in result.rig.optics.names]
    return [
        f"The object gets {share:.1%} of the present capture's light{saving}. Its frames take "
        f"{_lit_s(result.rig):.3g} s, against {_lit_s(present):.3g} s.",
        *[f"Left out: {', '.join(dropped)}."] * bool(dropped),
        f"Expected on materials like {result.library.source}: {errors_in_words(result.figures)} per pixel, "
        f"cross-validated. The present capture gives {errors_in_words(result.present_figures)}.",
    ]


def light_page(result: LightDesign, rig_name: str) -> Page:
    """The saving, the plan band by band, and the sets of bands on the way to it."""
    words = {"delta_e00": "{:g} CIEDE2000", "rms_percent": "{:g}% RMS"}
    limits = " and ".join(words[key].format(limit) for key, limit in result.limits.items())
    page, rows = Page("Least light", f"For {rig_name}, within {limits}"), band_rows(result)
    for sentence in light_summary(result):
        page.notice(sentence)
    for warning in result.warnings:
        page.notice(warning, "warn")
    page.heading("Bands")
    page.table(["Band", "Exposure, ms", "Frames", "Light, %", "Present light, %"], rows)
    page.text(
        f"Light is energy on the object, in percent of all of the present capture's. Each exposure is "
        f"{result.exposure_share:g} of the present one. The white and the dark get {result.rig.reference_frames[0]} "
        "frames, which cost the object nothing. Focusing, and any band that must be taken again, come on top."
    )
    plot, places = Plot("", "Light, % of the present capture's"), np.arange(len(rows))
    plot.bars(places, np.array([row[4] for row in rows]), "present", GREY)
    plot.bars(places, np.array([row[3] for row in rows]), "planned")
    plot.x.ticks = {place: shortened(str(row[0]), 12) for place, row in enumerate(rows)}
    page.pictures({"The light of each band": plot})
    if len(result.steps) > 1:
        page.heading("What leaving bands out saved")
        page.table(["Bands", "Light, %"], ([", ".join(bands), round(100 * share, 2)] for bands, share in result.steps))
    return page
