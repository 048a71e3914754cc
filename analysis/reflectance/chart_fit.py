"""Letting a chart correct the rig: what is taken out of its readings, and out of its reference, before the fit."""

from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from bandrig.analysis.reflectance.band_fit import LEAST_PATCHES_FOR_CURVES, BandFit, BandFitter
from bandrig.analysis.reflectance.captures import ChartCaptures
from bandrig.analysis.reflectance.diagnosis import (
    ChartDiagnosis,
    Geometry,
    black_level,
    diagnose,
    flare_on_chart,
    gloss_in,
    oblique_share,
)
from bandrig.analysis.reflectance.readings import Samples
from bandrig.analysis.reflectance.scene import Flare, Obliquity
from bandrig.analysis.spectral.spectra import Spectra


@dataclass(frozen=True, eq=False)
class ChartFit:
    """A chart as it would read with no flare and on the axis, against its reference with no gloss.

    Attributes:
        samples: Those readings and spectra.
        reference: The same spectra over all their range.
        fitter: Fits the bands to them.
        light_terms: How many the surface of the light has, or 0 where that is even.
        fit: To all the patches.
        flare: What was taken out, if anything.
        obliquity: Likewise.
        diagnosis: All that was found.
    """

    samples: Samples
    reference: Spectra
    fitter: BandFitter
    light_terms: int
    fit: BandFit
    flare: Flare | None = None
    obliquity: Obliquity | None = None
    diagnosis: ChartDiagnosis = field(default_factory=ChartDiagnosis)

    @classmethod
    def of(
        cls, given: ChartCaptures, reference: Spectra, samples: Samples, geometry: Geometry, oblique: float | None
    ) -> Self:
        """Find and take out each in turn. `oblique` is the `Obliquity.share`, where that is known."""
        cube, scenes, trap = given.cube, given.scenes, given.trap
        if trap:
            samples = replace(samples, readings=replace(trap, scene=scenes).removed(samples.readings))
            trap = replace(trap, scene=scenes.mean(axis=0))
        fitter = BandFitter.of(samples.readings, reference.values, samples.positions, given.curves)
        terms, frame = fitter.light_terms(), np.array(cube.shape[1:])
        found = cls(samples, reference, fitter, terms, fitter.fit(terms=terms), trap)

        if share := oblique_share(fitter, terms, frame) if oblique is None else oblique:
            obliquity = Obliquity.of(share, found.fit.model, reference, frame)
            found = replace(found, obliquity=obliquity)
            if samples.positions is not None:
                found = found._with(obliquity.removed(samples.readings, samples.positions))

        # Only in reflectance is the cube's zero a true zero, so that the chart's black can be read.
        zeroed = cube.quantity == "reflectance" and len(samples) >= LEAST_PATCHES_FOR_CURVES
        gloss = gloss_in(reference.values, black_level(found.fit) if zeroed else None, geometry)
        if gloss:
            found = found._with(found.samples.readings, gloss)
        # Only patches that the camera saw at once have the same flare.
        one_field = samples.positions is not None and not cube.provenance.mosaic
        if zeroed and one_field and not trap and (flare := flare_on_chart(found.fit, scenes[0], frame)):
            found = replace(found, flare=flare)._with(flare.removed(found.samples.readings))
        diagnosis = diagnose(found.fitter, found.fit, cube.names, cube.optics, zeroed)
        diagnosis = diagnosis.with_corrections(found.flare, trap is not None, found.obliquity)
        return replace(found, diagnosis=replace(diagnosis, gloss=gloss, geometry=geometry))

    def _with(self, readings: NDArray[Any], gloss: float = 0.0) -> Self:
        """Fitted again to other readings, and with some gloss taken off the reference."""
        reference, spectra = (
            replace(each, values=each.values - gloss) for each in (self.reference, self.samples.spectra)
        )
        fitter = replace(self.fitter, readings=readings, spectra=reference.values)
        samples = replace(self.samples, readings=readings, spectra=spectra)
        return replace(
            self, samples=samples, reference=reference, fitter=fitter, fit=fitter.fit(terms=self.light_terms)
        )
