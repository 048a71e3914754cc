"""The report of `bandrig characterise`."""

import math
from pathlib import Path

import numpy as np

from bandrig.acquire.tools.twin import BandThroughput, Characterisation
from bandrig.report.page import Page
from bandrig.report.plots import Plot


def figures(result: Characterisation) -> dict[str, str]:
    """The camera's and the lamp's figures in words, for the terminal and the report."""
    linearity, patterns, capacity_e = result.linearity, result.nonuniformity, result.capacity_e
    limit = "" if result.dark.resolved else "at most "
    bend = (
        f"{linearity.loss:.2%} ± {linearity.loss_error:.2%} lost at full scale" if linearity.loss else "no clear bend"
    )

    def evident(value: float, text: str) -> str:
        return text if value else "none evident"

    return {
        "Gain": f"{result.electrons_per_count:.4g} ± {result.electrons_per_count_error:.2g} electrons per count",
        "Read noise": f"{limit}{result.read_noise_e:.3g} electrons ({result.dark.read_noise_counts:.3g} counts)",
        "Offset": f"{result.offset_counts:.1f} counts",
        "Dark current": f"{result.dark_current_e_per_s:,.1f} electrons a second",
        "Full scale": "not reached"
        if capacity_e is None
        else f"{result.saturation_counts} of {result.full_scale} counts ({capacity_e:,.0f} electrons, "
        f"{20 * math.log10(capacity_e / result.read_noise_e):.0f} dB over the read noise)",
        "Linearity": f"within {linearity.error_percent:.2f}% of a line; {bend}",
        "Vignetting": evident(patterns.vignetting, f"{patterns.vignetting:.1%} at the corners"),
        "Gain pattern": evident(patterns.gain_pattern, f"{patterns.gain_pattern:.2%}, with the tile's grain"),
        "Offset pattern": evident(patterns.offset_pattern_counts, f"{patterns.offset_pattern_counts:.2g} counts"),
        "Hot pixels": f"{result.hot_pixels:,}",
        "Lamp flicker": evident(result.flicker, f"{result.flicker:.2%} from frame to frame"),
    }


def _plots(result: Characterisation) -> dict[str, Plot]:
    darks = {dark.exposure_ms: dark for dark in result.darks}
    signal = np.array([flat.mean - darks[flat.exposure_ms].mean for flat in result.flats])
    variance = [flat.variance - darks[flat.exposure_ms].variance for flat in result.flats]
    transfer = Plot("Signal above the dark, counts", "Variance above the dark's, counts²")
    transfer.points(signal, variance, "measured")
    transfer.line([0, signal.max()], [0, signal.max() / result.electrons_per_count], "fitted gain")

    linearity = Plot("Signal above the dark, counts", "Deviation from a line, %")
    linearity.rule(y=0)
    linearity.points(result.linearity.signal_counts, result.linearity.deviation_percent)
    reach = max(1.2 * float(np.abs(result.linearity.deviation_percent).max()), 0.5)
    linearity.y.low, linearity.y.high = -reach, reach

    dark = Plot("Exposure, ms", "Dark level, counts")
    dark.points(list(darks), [each.mean for each in result.darks])
    ends_ms = np.array([0, max(darks)])
    dark.line(ends_ms, result.dark.offset_counts + result.dark.counts_per_s / 1000 * ends_ms)

    bands = Plot("Band", "Electrons a millisecond from the white")
    bands.bars(range(len(result.bands)), [band.electrons_per_ms for band in result.bands])
    named = range(0, len(result.bands), math.ceil(len(result.bands) / 12))
    bands.x.ticks, bands.y.low = {index: result.bands[index].name[:16] for index in named}, 0
    return {"Photon transfer": transfer, "Linearity": linearity, "Dark current": dark, "Throughput": bands}


def _band_row(band: BandThroughput) -> list[object]:
    room_percent = None if band.room_light_share is None else round(100 * band.room_light_share, 1)
    return [band.name, band.exposure_ms, round(band.signal_counts), band.electrons_per_ms, band.snr, room_percent]


def write_report(result: Characterisation, path: Path) -> None:
    """Write the figures, their plots and the conditions for which they hold."""
    page, state = Page(f"Characterisation of {result.rig.name}", result.rig.source), result.camera
    if result.simulated:
        page.notice(f"These figures come from a simulated {', '.join(result.simulated)}.")
    for warning in result.warnings:
        page.notice(warning, "warn")
    page.table([], figures(result).items())
    page.pictures(_plots(result))
    page.heading("Bands")
    page.text("The white tile, as a mean over the frame. Signal-to-noise is that of one pixel in one frame.")
    page.table(
        ["Band", "Exposure, ms", "Signal, counts", "Electrons a millisecond", "Signal-to-noise", "Room light, %"],
        map(_band_row, result.bands),
    )
    page.heading("Conditions")
    page.text("Measure again after a change of gain, binning, readout mode, zoom, iris or lamp.")
    conditions = {
        "Frame": f"{state.columns} × {state.rows} pixels, {state.bit_depth} bits, binning {state.binning}",
        "Gain setting": None if state.gain_db is None else f"{state.gain_db:g} dB",
        "Sensor temperature": None if state.temperature_c is None else f"{state.temperature_c:g} °C",
        "Set-up": result.rig.spec.setup.name or None,
    }
    devices = [(kind.capitalize(), about.get("identity")) for kind, about in result.devices.items()]
    page.table([], [*conditions.items(), *devices])
    page.save(path)
