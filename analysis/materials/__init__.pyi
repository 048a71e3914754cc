from .areas import Spot, Spots, load_spots
from .classification import Classification, classify
from .classifier import Classifier, load_classifier
from .labelling import Labelled, label_pixels
from .matching import Matches, match
from .measuring import SpotSpectra, measure_spots
from .ranking import Ranking
from .training import train_classifier
from .unmixing import MixtureModel, Unmixing, unmix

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
