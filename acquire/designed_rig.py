"""The rig files that rehearse or carry out a design, and the parts list of a filter set."""

import logging
from itertools import count
from pathlib import Path
from typing import Any

import numpy as np

from bandrig.acquire.rig.colour import entries_by_band
from bandrig.acquire.rig.file import RigFile, RigLike, load_rig, merged
from bandrig.acquire.rig.simulated import simulated_camera
from bandrig.acquire.rig.spec import SIMULATED, RigSpec
from bandrig.acquire.rig.writer import relocated, save_rig, with_driver
from bandrig.analysis.formats.output import PathLike, check_output, new_file, refuse_replacing
from bandrig.analysis.formats.spectra_files import save_spectra
from bandrig.analysis.formats.tables import write_table
from bandrig.analysis.frames.bayer import SITES
from bandrig.analysis.spectral.spectra import Spectra
from bandrig.simulation.design import FilterDesign, LightDesign
from bandrig.simulation.design.trial_rigs import LED_LEVEL_PERCENT

log = logging.getLogger(__name__)

CURVES_SUFFIX, PARTS_SUFFIX = ".curves.csv", ".parts.csv"
CHART_RIG_SUFFIX = ".rig.yaml"
PARTS_HEADER = ("slot", "part", "owned", "centre_nm", "fwhm_nm", "exposure_ms", "frames", "outside_range_percent")

_COMMENT = """\
From `bandrig design filters`. Every device is simulated, so that `bandrig acquire` rehearses the design.
Name real drivers only once the parts are in the slots below, or the cubes will be labelled with the wrong filters."""
_PAPER_COMMENT = (
    "\nThe design was judged on one frame of `paper` noise against a clean white, so this rig takes the same."
)


def slots_of(design: FilterDesign, base: RigFile) -> list[int]:
    """Each part's slot. A band that was kept stays where it is, and the others fill the rest by wavelength."""
    taken = {band.slot: band.name for band in base.spec.bands if band.name in design.owned and band.slot}
    kept, free = {name: slot for slot, name in taken.items()}, (slot for slot in count(1) if slot not in taken)
    return [kept.get(part.name) or next(free) for part in design.parts]


def parts_list(design: FilterDesign, base: RigFile) -> list[list[object]]:
    """A row of `PARTS_HEADER` for each part or, with a colour camera, for each of its sites."""
    optics, rig = design.optics, design.rig
    figures = (
        optics.centre_nm.round(1),
        optics.fwhm_nm,
        rig.exposure_ms.round(3),
        rig.frames,
        (100 * design.leak_shares).round(1),
    )
    sites = len(optics.names) // len(design.parts)
    slots, owned = (
        np.repeat(each, sites).tolist()
        for each in (slots_of(design, base), [name in design.owned for name in design.names])
    )
    columns = slots, optics.names, owned
    return [list(row) for row in zip(*columns, *(each.tolist() for each in figures), strict=True)]


def check_designed_rig(path: PathLike, base: RigFile, force: bool) -> Path:
    """Refuse, before any work is done, outputs that exist or that would replace the rig that the design starts from."""
    path = Path(path)
    refuse_replacing(path, [base.source])
    for each in (path, path.with_suffix(CURVES_SUFFIX), path.with_suffix(PARTS_SUFFIX)):
        check_output(each, force)
    return path


def save_designed_rig(design: FilterDesign, base: RigLike, path: PathLike, *, force: bool = False) -> None:
    """Write the rig file, and beside it the parts list and any measured curves that it needs."""
    base = load_rig(base)
    path = check_designed_rig(path, base, force)
    settings, curves_file = _as_designed(_simulated(base, path)), path.with_suffix(CURVES_SUFFIX).name
    settings["bands"], curves, channels = [], {}, {}
    grid, rig, first = design.optics.wavelength_nm, design.rig, base.spec.bands[0]
    sites = len(rig.frames) // len(design.parts)
    for index, part, slot in zip(count(0, sites), design.parts, slots_of(design, base)):
        curve: dict[str, Any]
        if len(part.layers) == 1 and not isinstance(shape := part.layers[0], Spectra):
            curve = {"centre_nm": shape[0], "fwhm_nm": shape[1]}
        else:
            values = part.curve(grid)
            curves[f"slot_{slot}"] = values / values.max() if design.leds else values
            curve = {"file": f"{curves_file}#slot_{slot}", "unit": "fraction"}
        if design.leds:
            channels[str(slot)] = curve
            band = {"channel": str(slot), "level_percent": LED_LEVEL_PERCENT}
        else:
            band = {"slot": slot} | ({"transmittance": curve} if "file" in curve else curve)
            band |= first.model_dump(include={"light", "at", "channel", "level_percent"}, exclude_defaults=True)
        band |= {"sites": list(SITES)} if sites > 1 else {}
        if rig.white_share[index : index + sites].max() < 1:
            band["exposure_ms"] = float(f"{rig.exposure_ms[index]:.4g}")
        if np.ptp(rig.frames):
            band["frames"] = rig.frames[index]
        settings["bands"].append({"name": part.name} | band)
    settings["frames"] = rig.frames.min()
    if paper := design.optics.noise.model == "paper":
        settings.setdefault("references", {})["frames"] = rig.reference_frames[0]
    if design.leds:
        del settings["wheel"]
        settings.update(filters_in="illumination", light={"driver": SIMULATED, "channels": channels})
    with new_file(path, force) as staged:
        save_rig(_in_order(settings), staged, _COMMENT + _PAPER_COMMENT * paper)
        write_table(staged.with_suffix(PARTS_SUFFIX), PARTS_HEADER, parts_list(design, base))
        if curves:
            save_spectra(
                Spectra(grid, np.array(list(curves.values())), tuple(curves)), staged.with_suffix(CURVES_SUFFIX)
            )


def save_light_rig(design: LightDesign, base: RigLike, path: PathLike, *, force: bool = False) -> None:
    """Write the rig with its own devices, and with the design's bands, exposures and frames.

    Exposures are still metered, only to a lower level, so they suit the real lamp whatever its brightness.
    """
    base, path, share = load_rig(base), Path(path), design.exposure_share
    refuse_replacing(path, [base.source])
    settings, spec = relocated(base, path.parent), base.spec
    frames = dict(zip(design.rig.optics.names, design.rig.frames.tolist(), strict=True))
    dropped, bands = {band.name for band in spec.bands} - set(frames), []
    if others := [band.name for band in spec.bands if not band.plain]:
        log.info("Left out, since they add nothing to colour or spectra: %s.", ", ".join(others))
    for keys, band in zip(entries_by_band(settings["bands"], spec), spec.bands, strict=True):
        if band.name in frames:
            bands.append(keys | {"frames": frames[band.name]})
            bands[-1] |= {"exposure_ms": band.exposure_ms * share} if band.exposure_ms else {}
    metering = {"highlight": spec.metering.highlight / share, "max_exposure_ms": spec.metering.max_exposure_ms * share}
    changes: dict[str, Any] = {
        "name": path.stem,
        "bands": bands,
        "frames": None,
        "metering": metering | {"target_snr": None},
        "references": {"frames": int(design.rig.reference_frames[0])},
    }
    if spec.simulation.flaws.named_bands & dropped:
        changes["simulation"] = {"flaws": None}
    settings = merged({"metering": {}} | settings, changes)
    comment = f"From `bandrig design light`: {base.name} with {design.light_share:.1%} of its light on the object."
    save_rig(_in_order(settings), path, f"{comment}\nIt needs references and a calibration of its own.", force)


def save_chart_rig(base: RigFile, chart: PathLike, *, force: bool = False) -> Path:
    """Write, beside a target's spectra, a simulated copy of the rig that has the target under it."""
    path = Path(chart).with_suffix(CHART_RIG_SUFFIX)
    settings = _simulated(base, path)
    settings.setdefault("simulation", {})["scene"] = {"chart": Path(chart).name, "unit": "fraction"}
    save_rig(
        _in_order(settings),
        path,
        "From `bandrig design target`: a simulated copy of the rig, looking at the target.",
        force,
    )
    return path


def _simulated(base: RigFile, path: Path) -> dict[str, Any]:
    """The rig's settings for a file at `path`, with simulated devices and no white patch in the frame."""
    settings = {"light": {"driver": SIMULATED}} | with_driver(base, relocated(base, path.parent), SIMULATED)
    settings |= {"name": path.stem, "camera": settings["camera"] | simulated_camera(base)}
    settings.pop("drift", None)
    # What a simulation shows must not be kept as if the real rig had shown it.
    (settings.get("setup") or {}).pop("kept", None)
    return settings


def _in_order(settings: dict[str, Any]) -> dict[str, Any]:
    return {key: settings[key] for key in RigSpec.model_fields if key in settings}


def _as_designed(settings: dict[str, Any]) -> dict[str, Any]:
    """Without the settings that belong to the old bands, or that the design did not allow for."""
    for section, keys in (("references", ["frames", "white_positions"]), ("simulation", ["flaws"])):
        settings[section] = {key: value for key, value in (settings.get(section) or {}).items() if key not in keys}
    settings["wheel"] = {"driver": SIMULATED}
    return {key: value for key, value in settings.items() if value and key not in ("metering", "light_budget_s")}
