"""An open cube, with as much of it in memory as brushing can keep up with."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from bandrig.analysis.browsing.excerpt import Excerpt, read_excerpt
from bandrig.analysis.browsing.probing import spectral_bands
from bandrig.analysis.cube import Cube, thinning_step
from bandrig.analysis.formats.cubes import open_cube
from bandrig.analysis.multivariate import PcaModel, Recipe, load_recipe, pca
from bandrig.analysis.multivariate.pretreatment import Treatments
from bandrig.analysis.multivariate.selection import Bands
from bandrig.analysis.progress import Progress, silent
from bandrig.analysis.reflectance.calibration import Calibration, load_calibration
from bandrig.report.pictures import stretch_limits
from bandrig.window.view.work import Mask

UNITS = {
    "counts": "Signal (counts)",
    "radiance": "Radiance (as stored)",
    "reflectance": "Reflectance (0–1)",
    "spectral_reflectance": "Reflectance (0–1)",
    "luminescence": "Luminescence (%)",
    "transmittance": "Transmittance (0–1)",
    "unknown": "Value (as stored)",
}


@dataclass(frozen=True)
class ComponentOptions:
    """How to fit the principal components: z-scaled or not, to which bands, and after which pretreatment."""

    scale: bool = False
    bands: Bands = None
    pretreat: Treatments = None

    @classmethod
    def of(cls, model: PcaModel | None) -> Self:
        """How a model was fitted."""
        if model is None:
            return cls()
        bands = None if model.names == model.signature.names else model.names
        return cls(bool((model.scale != 1).any()), bands, model.pretreatment.names or None)


@dataclass(frozen=True, eq=False)
class Document:
    """The `cube` at `path`, the `preview` of it that is shown and brushed, and its calibration, if any."""

    path: Path
    cube: Cube
    preview: Excerpt
    calibration: Calibration | None = None

    @classmethod
    def open(cls, path: Path, reading: Mapping[str, Any] | None = None, progress: Progress = silent) -> Self:
        """Open a cube, with `open_cube`'s keywords. Where all of it fits in the preview, the file is closed again."""
        cube = open_cube(path, **reading or {})
        try:
            preview = read_excerpt(cube, progress=progress)
        except BaseException:
            cube.close()
            raise
        if preview.step == 1:
            cube.close()
            cube = preview.cube
        return cls(path, cube, preview)

    @property
    def thinned(self) -> bool:
        """Whether the preview leaves pixels out, so that counts on the screen are estimates."""
        return self.preview.step > 1

    @property
    def summary(self) -> str:
        """One line on what this is."""
        cube = self.cube
        parts = ["{} bands × {} × {}".format(*cube.shape), cube.quantity.replace("_", " ").replace("unknown", "")]
        parts += [f"simulated {', '.join(cube.simulated)}"] if cube.simulated else []
        parts += [{"fail": "failed its capture checks", "warn": "verdict: warn"}.get(cube.verdict or "", "")]
        parts += [f"1 pixel in {self.preview.step**2} brushed"] if self.thinned else []
        return " · ".join(filter(None, parts))

    @property
    def warning(self) -> str | None:
        """What must be said before anything in this cube is trusted."""
        cube = self.cube
        if cube.verdict not in ("warn", "fail"):
            return None
        # The words on a failure are those that the library logs, so that the banner shows them once.
        failed = "failed its capture checks, so results from it may be wrong"
        said = f"{cube.source} {failed if cube.verdict == 'fail' else 'has the verdict warn'}. See `bandrig info`."
        return " ".join([said, *cube.provenance.findings[:2]])

    @cached_property
    def usual_range(self) -> tuple[float, float]:
        """From zero, or below, to above nearly all of a `Probe`'s values."""
        if self.calibration is not None:
            return 0.0, 1.0
        step = thinning_step(self.preview.cube.shape, 64)
        low, high = stretch_limits(self.preview.cube.data[spectral_bands(self.cube), ::step, ::step])
        return min(low, 0.0), high + (high - low) / 10

    def band_axis(self) -> tuple[NDArray[np.float64], str]:
        """Where each band lies along a plot's x axis, and that axis's label."""
        return _axis(self.cube, list(range(self.cube.shape[0])))

    def spectrum_axes(self) -> tuple[NDArray[np.float64], str, str]:
        """The x of each value of a `Probe`, and the labels of both axes."""
        if self.calibration is not None:
            return self.calibration.wavelength_nm, "Wavelength (nm)", UNITS["spectral_reflectance"]
        bands = spectral_bands(self.cube)
        return *_axis(self.cube, bands), self.unit_of(bands)

    def unit_of(self, bands: Sequence[int]) -> str:
        """What the values of these bands measure."""
        kinds, quantity = {self.cube.kinds[band] for band in bands}, self.cube.quantity
        if quantity != "reflectance":
            return UNITS[quantity]
        return UNITS[kinds.pop() if len(kinds) == 1 else "unknown"]

    def fit(self, how: ComponentOptions, region: Mask | None = None, progress: Progress = silent) -> PcaModel:
        """The components of the whole cube, as `bandrig pca` gives them, or of a region of the preview."""
        cube = self.cube if region is None else self.preview.cube
        return pca(cube, how.scale, bands=how.bands, pretreat=how.pretreat, mask=region, progress=progress)

    def read_recipe(self, path: Path, progress: Progress = silent) -> Recipe:
        """A recipe that suits this cube, with the model that `bandrig segment` would use."""
        self.cube.require_usable()
        recipe = load_recipe(path)
        model = recipe.model or self.fit(ComponentOptions(recipe.scale, None, recipe.pretreat), progress=progress)
        model.signature.require_match(self.cube, f"the recipe {path.name}")
        return Recipe(model, recipe.classes)

    def calibrated(self, path: Path) -> Self:
        """The same, with a calibration that suits it."""
        return replace(self, calibration=load_calibration(path).adapted_to(self.cube))


def _axis(cube: Cube, bands: list[int]) -> tuple[NDArray[np.float64], str]:
    """A line through bands of different kinds, in the order of their wavelengths, would pass for a spectrum."""
    alike = len({(cube.kinds[band], cube.raking[band], cube.polarised[band]) for band in bands}) == 1
    if alike and cube.wavelength_nm is not None and np.isfinite(centres := cube.wavelength_nm[bands]).all():
        return centres, "Wavelength (nm)"
    return np.array(bands) + 1.0, "Band (number)"
