"""The design of calibration targets and filter sets, and the comparison of designs."""

from bandrig.simulation.design.catalogue import Catalogue, bandpasses, glasses, measured, stacked
from bandrig.simulation.design.evaluation import Evaluation, evaluate_design
from bandrig.simulation.design.filters import FilterDesign, design_filters
from bandrig.simulation.design.target import TargetDesign, design_target

__all__ = [
    "Catalogue",
    "Evaluation",
    "FilterDesign",
    "TargetDesign",
    "bandpasses",
    "design_filters",
    "design_target",
    "evaluate_design",
    "glasses",
    "measured",
    "stacked",
]
