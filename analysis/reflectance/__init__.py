"""Reflectance spectra and colour from a cube of bands, after Mohammadi, Nezamabadi, Berns and Taplin."""

from bandrig.analysis.reflectance.calibration import Calibration, Estimate, load_calibration
from bandrig.analysis.reflectance.reconstruction import Reconstruction, reconstruct

__all__ = ["Calibration", "Estimate", "Reconstruction", "load_calibration", "reconstruct"]
