"""The bands of a colour camera, of which each entry in the rig file gives up to three."""

from collections.abc import Iterator, Mapping
from typing import Any

from bandrig.acquire.rig.spec import Band, Curve, RigSpec
from bandrig.analysis.frames.bayer import SITES, Site

NARROW_NM = 40.0
"""All sites would see the same through a narrower band, so it gives one: that of the site which sees it best."""
_BLUE_UP_TO_NM, _GREEN_UP_TO_NM = 490.0, 585.0


def sites_of(band: Band, spec: RigSpec) -> tuple[Site, ...]:
    """The sites that an entry's shot gives, from blue to red. A grey camera has none."""
    if not spec.camera.colour:
        return ()
    if band.sites:
        return tuple(site for site in SITES if site in band.sites)
    light = spec.all_lights.get(band.light)
    led = light.channels.get(band.channel or "") if light else None
    shapes: list[Band | Curve | None] = [band, band.transmittance, led]
    for shape in filter(None, shapes):
        if (centre_nm := shape.centre_nm or band.tune_nm) and (shape.fwhm_nm or 0) <= NARROW_NM:
            return (SITES[(centre_nm > _BLUE_UP_TO_NM) + (centre_nm > _GREEN_UP_TO_NM)],)
    return SITES


def site_bands(band: Band, spec: RigSpec) -> list[Band]:
    """An entry as one band for each of its sites."""
    sites = sites_of(band, spec)
    named = {site: f"{band.name} {site}" if len(sites) > 1 else band.name for site in sites}
    return [band.model_copy(update={"name": name, "sites": (site,)}) for site, name in named.items()] or [band]


def entries_by_band(entries: list[Mapping[str, Any]], spec: RigSpec) -> Iterator[dict[str, Any]]:
    """A rig file's `bands`, written out with one entry for each band of its cubes."""
    for entry in entries:
        for band in site_bands(Band.model_validate(entry), spec):
            yield {**entry, "name": band.name} | ({"sites": list(band.sites)} if band.sites else {})
