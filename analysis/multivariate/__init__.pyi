from .assessment import Confusion, confusion, with_residual
from .class_table import ClassMap, FoundClass
from .collection import Collection
from .components import Pca, PcaModel, pca
from .feature_space import FeatureSpace
from .model_map import GOOD, OVERFIT, UNDERFIT, ModelMap, Shading
from .planes import read_image
from .prediction import Prediction, RegressionModel, load_model, predict
from .projection import Derived
from .recipe import PixelClass, Recipe, Shape, load_recipe
from .regression import Regression, regress
from .score_plot import Density, ScorePlot, densities
from .segmentation import Segmentation, segment
from .selection import PixelCounts
from .subsets import Reduction, best_subset, reduce_to
from .univariate import BandStatistics, Histograms, band_statistics, histograms
from .validation import Family

__all__ = [
    "GOOD",
    "OVERFIT",
    "UNDERFIT",
    "BandStatistics",
    "ClassMap",
    "Collection",
    "Confusion",
    "Density",
    "Derived",
    "Family",
    "FeatureSpace",
    "FoundClass",
    "Histograms",
    "ModelMap",
    "Pca",
    "PcaModel",
    "PixelClass",
    "PixelCounts",
    "Prediction",
    "Recipe",
    "Reduction",
    "Regression",
    "RegressionModel",
    "ScorePlot",
    "Segmentation",
    "Shading",
    "Shape",
    "band_statistics",
    "best_subset",
    "confusion",
    "densities",
    "histograms",
    "load_model",
    "load_recipe",
    "pca",
    "predict",
    "read_image",
    "reduce_to",
    "regress",
    "segment",
    "with_residual",
]
