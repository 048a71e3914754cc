"""What the simulated object's materials do besides reflect: glow, fade, let light through and stand in relief."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Annotated

import numpy as np
from numpy.typing import NDArray
from pydantic import Field, NonNegativeFloat, PositiveFloat

from bandrig.analysis.errors import InputError, suggest
from bandrig.analysis.formats.settings import Strict
from bandrig.analysis.spectral.spectra import gaussian
from bandrig.simulation.scene import Painted, Scene

Values = NDArray[np.float64]

STOKES_NM = 40.0
"""Light excites a material only if it is this much shorter than the middle of its glow."""
THROUGH_SHARE = 0.3
RELIEF_SLOPE = 0.6


class Material(Strict):
    """How one material glows and fades.

    Attributes:
        glow_percent: The share of the exciting light's power that it gives off again.
        fade_s: The seconds of light after which 1/e of its colourant is left.
        faded_s: The seconds of light that it has had already.
    """

    glow_percent: Annotated[float, Field(ge=0, le=100)] = 0.0
    glow_nm: Annotated[float, Field(ge=300, le=1500)] = 480.0
    glow_fwhm_nm: PositiveFloat = 140.0
    fade_s: PositiveFloat | None = None
    faded_s: NonNegativeFloat = 0.0


CHINAWARE = {
    "porcelain": Material(glow_percent=0.5, glow_nm=450, glow_fwhm_nm=200),
    "yellow": Material(glow_percent=1.2, glow_nm=560, glow_fwhm_nm=150),
    "aubergine": Material(glow_percent=0.9, glow_nm=620, glow_fwhm_nm=90),
    "turquoise": Material(glow_percent=0.15, glow_nm=470),
    "grey": Material(glow_percent=1.4, glow_nm=440, glow_fwhm_nm=130),
}
"""Made up: a faint glaze, two brighter enamels, and waves that a restorer painted in. Iron and copper quench."""


def materials_of(scene: Scene, given: Mapping[str, Material]) -> dict[int, Material]:
    """By index among the scene's materials, those that glow or fade. What is `given` is laid over the scene's own."""
    if not isinstance(scene, Painted):
        if given:
            raise InputError("a cube has no named materials. Use the chinaware, the saucer or a chart.")
        return {}
    names, found = scene.materials.names, dict(CHINAWARE) if scene.materials.source == "chinaware" else {}
    for name, material in given.items():
        if name not in names:
            raise InputError(f"the scene has no material {name!r}. {suggest(name, names)}")
        found[name] = found.get(name, Material()).model_copy(update=material.model_dump(exclude_unset=True))
    return {names.index(name): material for name, material in found.items()}


def _left(material: Material, lit_s: float) -> float:
    return float(np.exp(-(lit_s + material.faded_s) / material.fade_s)) if material.fade_s else 1.0


def _aged(scene: Scene, materials: Mapping[int, Material], lit_s: float) -> Scene:
    """The scene after so much light. A colourant's absorbance falls with what is left of it."""
    if not (isinstance(scene, Painted) and any(each.fade_s for each in materials.values())):
        return scene
    values = scene.materials.values.copy()
    for index, material in materials.items():
        values[index] **= _left(material, lit_s)
    return replace(scene, materials=replace(scene.materials, values=values))


def glow_rate(material: Material, grid_nm: Values, power: Values, detection: Values) -> float:
    """The electrons a millisecond from a fresh material's glow, which a lamp's (wavelength,) `power` excites."""
    emitted, exciting = (
        gaussian(grid_nm, material.glow_nm, material.glow_fwhm_nm),
        grid_nm < material.glow_nm - STOKES_NM,
    )
    # The whole curve's area, part of which may lie beyond the sensor's range.
    area = 1.0645 * material.glow_fwhm_nm / (grid_nm[1] - grid_nm[0])
    return float(material.glow_percent / 100 * power[exciting].sum() * emitted @ detection / area)


def seen_as(
    look: str, scene: Scene, materials: Mapping[int, Material], lit_s: float, rate: Callable[[Material], float]
) -> Scene:
    """The scene after so much light, in one of an instrument's `looks`. `rate` is `glow_rate` under the lit lamp."""
    scene = _aged(scene, materials, lit_s)
    if look == "transmittance":
        # A thin object's colourants are passed once, where reflected light passes them twice.
        return _Altered(scene, lambda image, total: THROUGH_SHARE * np.sqrt(image.clip(0) * np.float32(total)))
    if not isinstance(scene, Painted):
        return scene
    if look == "raking":
        return _Altered(scene, lambda image, total: image * _raked(scene))
    if look == "luminescence":
        rates = np.zeros(len(scene.materials), np.float32)
        for index, each in materials.items():
            rates[index] = _left(each, lit_s) * rate(each)
        glow = scene.spread(rates)
        return _Altered(scene, lambda image, total: image + glow)
    return scene


class _Altered(Scene):
    """A scene whose picture is changed, given that picture and a perfect white's."""

    def __init__(self, scene: Scene, change: Callable[[NDArray[np.float32], float], NDArray[np.floating]]) -> None:
        self._scene, self._change, self.height_um = scene, change, scene.height_um

    @property
    def wavelength_nm(self) -> Values:
        return self._scene.wavelength_nm

    def weighted(self, weights: Values) -> NDArray[np.float32]:
        return np.asarray(self._change(self._scene.weighted(weights), float(weights.sum())), np.float32)


def _raked(scene: Painted) -> NDArray[np.float32]:
    """The light on each pixel from low on the left, over that on a flat white. Paint stands proud of the ground."""
    from scipy.ndimage import gaussian_filter1d

    painted = 1 - (scene.labels == 0 if scene.amounts is None else scene.amounts[0].clip(0, 1)).astype(np.float32)
    return np.asarray(1 + 4 * RELIEF_SLOPE * gaussian_filter1d(painted, 2, axis=1, order=1), np.float32).clip(0.05)
