"""The design of calibration targets and filter sets, and the comparison of designs."""

from bandrig.simulation.design.catalogue import Catalogue, bandpasses, glasses, measured, stacked
from bandrig.simulation.design.evaluation import Evaluation
from bandrig.simulation.design.filters import FilterDesign
from bandrig.simulation.design.least_light import LightDesign
from bandrig.simulation.design.target import TargetDesign

__all__ = [
    "Catalogue",
    "Evaluation",
    "FilterDesign",
    "LightDesign",
    "TargetDesign",
    "bandpasses",
    "glasses",
    "measured",
    "stacked",
]
