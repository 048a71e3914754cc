"""The report of a designed filter set."""

import numpy as np

from bandrig.acquire.designed_rig import parts_list
from bandrig.acquire.rig.file import RigFile
from bandrig.analysis.spectral.spectra import Spectra
from bandrig.analysis.wording import counted
from bandrig.report.page import Page
from bandrig.report.plots import Plot
from bandrig.report.spectra_plots import drift_in_words, errors_in_words, responses_plot
from bandrig.simulation.design import FilterDesign
from bandrig.simulation.design.catalogue import Part

_LABELS = {"spectral": "RMS, %", "colour": "CIEDE2000", "separation": "Separation, σ"}
_NOISES = {
    "sensor": "Each band has an equal share of the total exposure, so a dim part gets fewer frames and more noise.",
    "paper": "The noise is the paper's, 2.5% of the count, under which a dim part costs nothing.",
    "none": "There is no noise but rounding, so a dim part costs nothing.",
}


def _in_words(figures: dict[str, float]) -> str:
    if "separation_sigma" in figures:
        return (
            f"{figures['confusion_percent']:.1f}% of the pixels are taken for another material, cross-validated, and "
            f"the closest two lie {figures['separation_sigma']:.1f} standard deviations apart"
        )
    level = errors_in_words(figures)
    if "leaky_rms_percent" not in figures:
        return f"{level} per pixel, cross-validated"
    return (
        f"{errors_in_words(figures, 'leaky_')} per pixel, cross-validated, or {level} if spectra stay level outside "
        "the library's range, as simulated ones do"
    )


def filters_summary(result: FilterDesign) -> list[str]:
    """The figures and the search, a sentence each."""
    sets = f"{result.subsets:,}" if result.subsets < 1e12 else f"about 10^{len(str(result.subsets)) - 1}"
    search = (
        f"All {sets} sets were tried or ruled out"
        if result.proven
        else f"Of {sets} sets, the best were sought by exchange, which proves nothing"
    )
    rank = result.rank + 1
    outcome = "This one came first." if rank == 1 else f"This one came in at number {rank}, but did best in simulation."
    present = [f"With the rig's present bands: {_in_words(result.present)}."] if result.present else []
    own = f"With this set: {_in_words(result.figures)}."
    if "own_rms_percent" in result.figures:
        own += (
            " A rehearsal that calibrates on the library and reconstructs the same spectra will show "
            f"{errors_in_words(result.figures, 'own_')}, which flatters."
        )
    drift = drift_in_words(result.tolerance.drift)
    if result.parting:
        more = "The closest pair is {!r} and {!r}.".format(*result.parting.closest_pair)
        more += f" These figures allow for {drift}."
    else:
        more = f"If the rig drifts after its calibration, by {drift}: {errors_in_words(result.figures, 'drifted_')}"
        more += f", against {errors_in_words(result.present, 'drifted_')} at present." if result.present else "."
    return [*_to_buy(result), own, *present, more, f"{search}. {outcome}"]


def _to_buy(result: FilterDesign) -> list[str]:
    """A colour camera makes several bands of one part, and their centres and widths are not the part's."""
    if len(result.optics.names) == len(result.parts):
        return []
    parts = "; ".join(map(_part_in_words, result.parts))
    return [f"Buy {counted(len(result.parts), 'part')}: {parts}. The table lists the bands that they give."]


def _part_in_words(part: Part) -> str:
    first, *others = part.layers
    if others or isinstance(first, Spectra):
        return part.name
    return f"{part.name} (centred at {first[0]:g} nm, {first[1]:g} nm wide)"


def filters_page(result: FilterDesign, base: RigFile) -> Page:
    """The parts, their responses, the runners-up and the tolerances."""
    label, (low, high) = _LABELS[result.goal], result.library.range_nm
    page = Page(
        "LED set" if result.leds else "Filter set",
        f"For {base.name}. Goal: {result.goal}. Library: {result.library.source}, {low:g}-{high:g} nm",
    )
    for sentence in filters_summary(result):
        page.notice(sentence)
    for warning in result.warnings:
        page.notice(warning, "warn")
    page.heading("Bands" if _to_buy(result) else "Parts")
    header = [
        "Channel" if result.leds else "Slot",
        "Part",
        "Owned",
        "Centre, nm",
        "Width, nm",
        "Exposure, ms",
        "Frames",
    ]
    page.table([*header, f"Signal outside {low:g}-{high:g} nm, %"], parts_list(result, base))
    page.text(_NOISES[result.optics.noise.model])
    present = {"The present bands": responses_plot(base.optics)} if result.present else {}
    page.pictures({"The designed bands, with lamp, common filters and sensor": responses_plot(result.optics)} | present)

    if parting := result.parting:
        names = parting.materials.names
        page.heading("Confusion")
        page.text(
            "The percentage of each material's pixels that are taken for each other one. Every sample was left out of "
            "the choice of filters and of the classifier."
            + " Brightness is ignored."
            * parting.materials.any_brightness
        )
        shares = zip(names, parting.materials.counts.tolist(), (100 * parting.confusion).round(1).tolist(), strict=True)
        page.table(["Material", "Samples", *names], ([name, count, *row] for name, count, row in shares))

    page.heading("Finalists")
    page.text(
        "In the search's order. Both figures count drift, and signal from outside the library's range, as errors. The "
        "closed form is that of a linear estimate. The simulated figure is cross-validated, with parts that are off "
        "within their tolerances."
    )
    rows = ([", ".join(each.names), round(each.closed_form, 3), round(each.simulated, 3)] for each in result.finalists)
    page.table(["Set", f"{label}, closed form", f"{'Confusion, %' if parting else label}, simulated"], rows)

    tolerance = result.tolerance
    page.heading("Tolerances")
    page.text(
        f"{len(tolerance.recalibrated)} sets were drawn, with each centre off by up to {tolerance.centre_nm:g} nm and "
        f"each width by up to {tolerance.width_percent:g}%, and judged by a linear estimator. Drift is "
        f"{drift_in_words(tolerance.drift)}."
    )
    cases = {"calibrated as delivered": tolerance.recalibrated, "calibrated from the catalogue": tolerance.stale}
    cases["calibrated as delivered, then drifted"] = tolerance.drifted
    cases = {name: values for name, values in cases.items() if values}
    worst = min if result.goal == "separation" else max
    rows = ([name, *np.round([tolerance.nominal, np.median(each), worst(each)], 2)] for name, each in cases.items())
    page.table([label, "Nominal", "Median", "Worst"], rows)
    page.pictures({"Each dot is a draw, and the line is the nominal set": _draws_plot(cases, tolerance.nominal, label)})
    if tolerance.at_limits:
        page.table(
            ["Each kind of drift alone", label], ([name, round(each, 2)] for name, each in tolerance.at_limits.items())
        )
    return page


def _draws_plot(cases: dict[str, list[float]], nominal: float, label: str) -> Plot:
    plot = Plot(label, "", (720, 180))
    for row, values in enumerate(cases.values()):
        plot.points(values, row + np.linspace(-0.2, 0.2, len(values)))
    plot.rule(x=nominal)
    plot.y.ticks = dict(enumerate(cases))
    return plot
