from .calibration import Calibration, Estimate, load_calibration
from .reconstruction import Reconstruction, reconstruct

__all__ = ["Calibration", "Estimate", "Reconstruction", "load_calibration", "reconstruct"]
