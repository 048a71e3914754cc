"""Reflectance spectra and colour from a cube of bands, after Mohammadi, Nezamabadi, Berns and Taplin."""

from bandrig.analysis.reflectance.calibrating import Calibrated, calibrate
from bandrig.analysis.reflectance.calibration import Calibration, Estimate, load_calibration
from bandrig.analysis.reflectance.reconstruction import Reconstruction, reconstruct

__all__ = ["Calibrated", "Calibration", "Estimate", "Reconstruction", "calibrate", "load_calibration", "reconstruct"]
