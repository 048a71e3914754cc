"""What an object is made of: classes learnt from regions, a library's names, and mixtures. See docs/analysis.md."""

from bandrig.analysis.materials.areas import Spot, Spots, load_spots
from bandrig.analysis.materials.classification import Classification, classify
from bandrig.analysis.materials.classifier import Classifier, load_classifier
from bandrig.analysis.materials.labelling import Labelled, label_pixels
from bandrig.analysis.materials.matching import Matches, match
from bandrig.analysis.materials.measuring import SpotSpectra, measure_spots
from bandrig.analysis.materials.ranking import Ranking
from bandrig.analysis.materials.training import train_classifier
from bandrig.analysis.materials.unmixing import MixtureModel, Unmixing, unmix

__all__ = [
    "Classification",
    "Classifier",
    "Labelled",
    "Matches",
    "MixtureModel",
    "Ranking",
    "Spot",
    "SpotSpectra",
    "Spots",
    "Unmixing",
    "classify",
    "label_pixels",
    "load_classifier",
    "load_spots",
    "match",
    "measure_spots",
    "train_classifier",
    "unmix",
]
