"""Reading a rig file, and checking all that can be checked without a device."""

import logging
import os
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from importlib.resources import files
from pathlib import Path
from typing import Any

import numpy as np
import yaml
from numpy.typing import NDArray

from bandrig.acquire.rig.colour import NARROW_NM, site_bands
from bandrig.acquire.rig.curves import beyond_range, blamed, build_instrument, measured, own_curve
from bandrig.acquire.rig.spec import (
    DRIVES,
    SIMULATED,
    AxisSection,
    Band,
    CameraSection,
    Curve,
    DeviceSection,
    LightSection,
    RigSpec,
)
from bandrig.analysis.errors import InputError, suggest
from bandrig.analysis.formats.output import PathLike
from bandrig.analysis.formats.settings import read_yaml, validate
from bandrig.analysis.spectral.optics import Optics
from bandrig.analysis.spectral.spectra import Spectra
from bandrig.drivers.interfaces import Device, DriverSettings
from bandrig.drivers.registry import Kind, driver_names, has_driver, load_driver
from bandrig.drivers.replay import REPLAY, REPLAYED
from bandrig.simulation.camera import SimulatedCamera
from bandrig.simulation.devices import SimulatedAxis, SimulatedLight, SimulatedTunableFilter, SimulatedWheel
from bandrig.simulation.instrument import Instrument

log = logging.getLogger(__name__)

_OPTICS_KEYS = {*CameraSection.model_fields, *LightSection.model_fields, *AxisSection.model_fields}


@dataclass(frozen=True)
class Wiring:
    """How a rig file connects one device.

    Attributes:
        keys: Where its section lies in the file, such as ("lights", "uv").
        settings: The section's keys that belong to the driver, checked.
    """

    kind: Kind
    keys: tuple[str, ...]
    section: DeviceSection
    driver: type[Device]
    settings: DriverSettings


@dataclass(frozen=True, eq=False)
class RigFile:
    """A checked rig file.

    Attributes:
        settings: The keys as they were written.
        spec: The same with defaults filled in.
        source: The path or shipped name, for messages.
        folder: What its paths are relative to.
        text: The file's own text, or its settings as YAML once they have been changed.
        rehearsed: Whether its serial devices are emulators that move the simulated optics.
    """

    settings: Mapping[str, Any]
    spec: RigSpec
    source: str
    folder: Path
    text: str
    rehearsed: bool = False

    def changed(self, **changes: Any) -> "RigFile":
        """This rig with some keys replaced. Mappings are merged, and None removes a key."""
        if not changes:
            return self
        settings = merged(self.settings, changes)
        return parse_rig(settings, self.source, self.folder, as_yaml(settings))

    @property
    def plain(self) -> "RigFile":
        """The same with only its bands of plain reflectance, which are all that spectra and colour come from."""
        if all(band.plain for band in self.spec.bands):
            return self
        if not (kept := [keys for keys in self.settings["bands"] if validate(Band, keys, self.source).plain]):
            raise InputError(f"{self.source} has no band of plain reflectance. Add one.")
        return self.changed(bands=kept)

    @property
    def name(self) -> str:
        """Its `name`, or its file's."""
        return self.spec.name or Path(self.source).stem

    @cached_property
    def _built(self) -> tuple[Instrument, list[str]]:
        instrument, notes = build_instrument(self.spec, self.folder, self.source)
        for note in notes:
            log.warning("%s", note)
        return instrument, notes

    @property
    def instrument(self) -> Instrument:
        """Its curves by wheel position and channel."""
        return self._built[0]

    @property
    def optics(self) -> Optics:
        """Its curves by band."""
        return self.instrument.optics

    @property
    def notes(self) -> list[str]:
        """What the user should know about its curves."""
        return self._built[1]

    @cached_property
    def wavelength_nm(self) -> NDArray[np.float64] | None:
        """Each band's stated centre, or else the centroid of its response. None if a band has no curve at all."""
        channels = {(name, channel) for name, light in self.spec.all_lights.items() for channel in light.channels}
        if not all(own_curve(band) or band.sites or (band.light, band.channel) in channels for band in self.spec.bands):
            return None
        stated = [(_sole(band) and (band.centre_nm or band.tune_nm)) or np.nan for band in self.spec.bands]
        return np.where(np.isnan(stated), self.optics.centre_nm.round(1), stated)

    @cached_property
    def fwhm_nm(self) -> NDArray[np.float64] | None:
        """Each band's stated or measured width. None if only a centre is known of one."""
        bands = self.spec.bands
        if self.wavelength_nm is None or any(own_curve(b) and not (b.fwhm_nm or b.transmittance) for b in bands):
            return None
        return np.array(
            [(_sole(band) and band.fwhm_nm) or width for band, width in zip(bands, self.optics.fwhm_nm, strict=True)]
        )

    @cached_property
    def white(self) -> Spectra:
        """The certified reflectance of the white tile."""
        white = self.spec.references.white
        if not isinstance(white, Curve):
            return Spectra(np.array([200.0, 20_000.0]), np.full(2, white))
        with blamed(self.source, "references.white"):
            if white.file is None or self.wavelength_nm is None:
                raise InputError("a certified curve needs a file, and a curve for every band. Or give one number.")
            return measured(white, self.folder)

    @cached_property
    def white_reflectances(self) -> list[float]:
        """What the white tile reflects in each band."""
        if note := beyond_range(self.optics, self.white.range_nm, "The white tile's curve"):
            log.warning("%s", note)
        reflectances = self.optics.weights(self.white.wavelength_nm) @ self.white.values[0]
        # Transmittance is measured against the bare light.
        reflectances[[band.kind == "transmittance" for band in self.spec.bands]] = 1
        return [round(float(value), 9) for value in reflectances]

    @cached_property
    def devices(self) -> dict[str, Wiring]:
        """By name, in the order of opening. The lights come first, so that the object is dark whatever else fails."""
        spec = self.spec
        sections: list[tuple[Kind, tuple[str, ...], DeviceSection | None]] = [("light", ("light",), spec.light)]
        sections += [("light", ("lights", name), section) for name, section in spec.lights.items()]
        sections += [("wheel", ("wheel",), spec.wheel)]
        sections += [("axis" if name in DRIVES else "wheel", ("axes", name), each) for name, each in spec.axes.items()]
        sections += [("camera", ("camera",), spec.camera)]
        names = [keys[-1] for _, keys, _ in sections]
        for name in {name for name in names if names.count(name) > 1}:
            raise InputError(f"{self.source}: {name!r} is the name of another device. Choose another.")
        return {keys[-1]: self._wiring(kind, keys, section) for kind, keys, section in sections if section}

    def _wiring(self, kind: Kind, keys: tuple[str, ...], section: DeviceSection) -> Wiring:
        tuned = keys == ("wheel",) and any(band.tune_nm for band in self.spec.bands)
        if section.driver == SIMULATED:
            simulated: dict[Kind, type[Device]] = {
                "camera": SimulatedCamera,
                "wheel": SimulatedTunableFilter if tuned else SimulatedWheel,
                "axis": SimulatedAxis,
                "light": SimulatedLight,
            }
            driver = simulated[kind]
        elif section.driver == REPLAY:
            driver = REPLAYED["tunable" if tuned else kind]
        elif has_driver(kind, section.driver):
            driver = load_driver(kind, section.driver)
        else:
            where, hint = ".".join(keys), suggest(section.driver, [SIMULATED, REPLAY, *driver_names(kind)])
            raise InputError(f"{self.source}: {where}.driver: there is no {kind} driver {section.driver!r}. {hint}")
        own_keys = list(type(section).model_fields)
        settings = validate(driver.Settings, section.model_extra, self.source, list(keys), own_keys)
        return Wiring(kind, keys, section, driver, settings)

    def rewired(self, changes: Mapping[str, Mapping[str, Any]]) -> "RigFile":
        """This rig with some keys replaced in the sections of the devices that `changes` names."""
        nested: dict[str, Any] = {}
        for name, change in changes.items():
            *group, _ = self.devices[name].keys
            (nested.setdefault(group[0], {}) if group else nested)[name] = change
        return self.changed(**nested)

    @property
    def kept_path(self) -> Path | None:
        """The file of what the rig has shown. A simulated rig has none unasked, so that one seed gives one cube."""
        named = self.spec.setup.kept
        if named is not None:
            return None if named.lower() == "none" else self.folder / named
        simulated = self.spec.camera.driver in (SIMULATED, REPLAY)
        own_file = self.folder / Path(self.source).name
        return own_file.with_suffix(".kept.yaml") if own_file.is_file() and not simulated else None

    @property
    def inputs(self) -> list[Path]:
        """The rig file and the files that it names, none of which an output may replace."""
        paths = [self.folder / name.split("#")[0] for name in (Path(self.source).name, *_texts(self.settings))]
        return [path for path in paths if os.path.isfile(path)]  # noqa: PTH113 (it takes any text without raising)


def _sole(band: Band) -> bool:
    """Whether its filter alone decides a band's centre and width, as a colour sensor's dye does too if it is broad."""
    return not band.sites or (band.fwhm_nm or 0) <= NARROW_NM


def _texts(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, Mapping | list):
        for item in value.values() if isinstance(value, Mapping) else value:
            yield from _texts(item)


RigLike = RigFile | PathLike


def shipped_rigs() -> dict[str, Path]:
    """The rig files that come with bandrig, by name. Those for real benches are `examples/NAME`."""
    folder = Path(str(files("bandrig.rigs") / "stereoscope.yaml")).parent
    paths = [*sorted(folder.glob("*.yaml")), *sorted(folder.glob("examples/*.yaml"))]
    return {path.relative_to(folder).with_suffix("").as_posix(): path for path in paths}


def load_rig(rig: RigLike, **changes: Any) -> RigFile:
    """Read a rig file or a shipped rig. `changes` replace its keys, as in `simulation={"noise": "none"}`."""
    if isinstance(rig, RigFile):
        return rig.changed(**changes)
    path = Path(rig)
    if not path.is_file():
        shipped = shipped_rigs()
        if str(rig) not in shipped:
            raise InputError(f"{rig} is neither a file nor a shipped rig. {suggest(str(rig), shipped)}")
        path = shipped[str(rig)]
    settings = merged(read_yaml(path), changes)
    text = as_yaml(settings) if changes else path.read_text(encoding="utf-8-sig", errors="replace")
    return parse_rig(settings, str(rig), path.absolute().parent, text)


def as_yaml(settings: Mapping[str, Any]) -> str:
    """Settings as the text of a rig file. Paths, tuples and NumPy numbers become plain values."""
    return yaml.safe_dump(_plain(settings), sort_keys=False, allow_unicode=True, default_flow_style=None, width=120)


def _plain(value: Any) -> Any:
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    if isinstance(value, Mapping):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    return str(value) if isinstance(value, Path) else value


def merged(settings: Mapping[str, Any], changes: Mapping[str, Any]) -> dict[str, Any]:
    """`settings` with `changes` laid over them. A new scene or driver drops the keys of the old one."""
    result = dict(settings)
    for key, change in _plain(changes).items():
        old = result.get(key)
        if change is None:
            result.pop(key, None)
        elif isinstance(change, dict) and isinstance(old, dict) and key != "scene":
            if "driver" in change and str(change["driver"]).lower() != str(old.get("driver")).lower():
                old = {name: value for name, value in old.items() if name in _OPTICS_KEYS}
            result[key] = merged(old, change)
        else:
            result[key] = change
    return result


def parse_rig(settings: Mapping[str, Any], source: str, folder: Path, text: str) -> RigFile:
    """Check settings that have been read already."""
    spec = _with_defaults(validate(RigSpec, settings, source))
    rig = RigFile(settings, spec, source, folder, text)
    if problem := _device_problem(rig) or _band_problem(spec):
        raise InputError(f"{source}: {problem}")
    return rig


def _with_defaults(spec: RigSpec) -> RigSpec:
    """Give a simulated rig the slots that it leaves out, any rig a wheel if it needs one, and each site its band."""
    bands, wheel, simulated = spec.bands, spec.wheel, spec.camera.driver == SIMULATED
    unplaced = not any(band.position or band.channel or band.at or band.light != "light" for band in bands)
    if simulated and unplaced and (wheel.driver == SIMULATED if wheel else len(bands) > 1):
        bands = [band.model_copy(update={"slot": slot}) for slot, band in enumerate(bands, 1)]
    if wheel is None and any(band.position for band in bands):
        wheel = DeviceSection(driver=SIMULATED if simulated else "manual")
    bands = [each for band in bands for each in site_bands(band, spec)]
    setup = spec.setup
    if (named := spec.setups.get(setup.name or next(iter(spec.setups), ""))) and setup.pixel_size_um is None:
        setup = setup.model_copy(update={"name": setup.name or next(iter(spec.setups)), **dict(named)})
    return spec.model_copy(update={"bands": bands, "wheel": wheel, "setup": setup})


def _band_problem(spec: RigSpec) -> str | None:
    names, lights, tuned = [band.name for band in spec.bands], spec.all_lights, any(b.tune_nm for b in spec.bands)
    wheels = [name for name in spec.axes if name not in DRIVES]
    by_state: dict[object, Band] = {}
    by_filter: dict[object, Band] = {}
    for number, (band, pose) in enumerate(zip(spec.bands, spec.poses, strict=True), 1):
        where, light = f"bands[{number}] ({band.name})", lights.get(band.light)
        if band.name in names[: number - 1]:
            return f"{where} has the name of an earlier band. Give each its own."
        if spec.wheel and band.position is None and not band.at and band.light == "light":
            return f"{where} does not say where the wheel must stand. Give it a slot (or tune_nm)."
        if band.slot and tuned:
            return f"{where}: some bands have a slot and some tune_nm, but `wheel` is one device. Use one of the two."
        for name in sorted(band.at.keys() - set(wheels)):
            return f"{where}: `axes` has no wheel {name!r}. {suggest(name, wheels)}"
        if band.sites and not spec.camera.colour:
            return f"{where} names sites, which only a colour camera has. Add `camera.bayer`."
        if band.focus_offset_um and "focus" not in spec.axes:
            return f"{where} has a focus_offset_um, but the rig has no focus drive. Add `axes.focus`."
        if light is None and (lights or band.light != "light"):
            return f"{where}: the rig has no light {band.light!r} for it. {suggest(band.light, lights)}"
        if band.kind != "reflectance" and light is None:
            return f"{where}: {band.kind} needs a light that can be switched, if only by hand. Add it under `lights`."
        if (band.channel or band.level_percent) and light is None:
            return f"{where} sets a channel or level, but the rig has no light. Add a `light` section."
        if band.channel and light and light.channels and band.channel not in light.channels:
            return f"{where}: light.channels has no {band.channel!r}. {suggest(band.channel, light.channels)}"
        twin = by_state.setdefault(
            (*sorted(pose.axes.items()), pose.beam, band.sites, band.exposure_ms, band.prompt, band.gain_db), band
        )
        if twin is not band:
            return f"{where} would be the same picture as {twin.name}. Give it its own slot, tune_nm or channel."
        filters = (band.position, *sorted(band.at.items())) if band.position or band.at else band.channel
        twin = by_filter.setdefault((band.light, filters, band.prompt), band)
        if own_curve(twin) != own_curve(band):
            return f"{where} has the slot or channel of {twin.name}, but another curve. Correct one of them."
    if (named := spec.setups.get(spec.setup.name)) and named.pixel_size_um != spec.setup.pixel_size_um:
        return f"setup.pixel_size_um differs from that of {spec.setup.name!r} under `setups`. Remove one of them."
    flaws, lamps = spec.simulation.flaws, [*lights, *(band.channel for band in spec.bands if band.channel)]
    for name in sorted(flaws.named_bands - set(names)):
        return f"simulation.flaws names the band {name!r}, which the rig does not have. {suggest(name, names)}"
    for name in sorted(flaws.lamps.keys() - set(lamps)):
        return f"simulation.flaws.lamps names {name!r}, which is no light or channel. {suggest(name, lamps)}"
    return None


def _device_problem(rig: RigFile) -> str | None:
    spec, tuned = rig.spec, any(band.tune_nm for band in rig.spec.bands)
    for wiring in rig.devices.values():
        where, kind, section, driver = ".".join(wiring.keys), wiring.kind, wiring.section, wiring.driver
        if section.driver == SIMULATED != spec.camera.driver:
            return (
                f"{where}.driver is simulated but the camera is real, which would give a plausible, wrong cube. "
                f"Name the real {kind}'s driver, or `manual`."
            )
        if isinstance(section, AxisSection) and kind == "wheel" and section.travel_um:
            return f"{where}.travel_um: only {', '.join(DRIVES)} move in micrometres. Remove it."
        if isinstance(section, AxisSection) and kind == "axis" and not (section.travel_um or driver.manual):
            return f"{where} needs travel_um: how far it may go from where you leave it, as in [-1000, 1000]."
        if where == "wheel" and not driver.manual and getattr(driver, "tunable", False) != tuned:
            wanted, given = ("slot", "tune_nm") if tuned else ("tune_nm", "slot")
            return f"bands: this wheel's driver takes {wanted}, not {given}. Change the key in each band."
    return None
