"""Multivariate image analysis after Geladi, Swerts and Lindgren (1994), on cubes of any size. See docs/analysis.md."""

from bandrig.analysis.multivariate.assessment import Confusion, confusion, with_residual
from bandrig.analysis.multivariate.class_table import ClassMap, FoundClass
from bandrig.analysis.multivariate.collection import Collection
from bandrig.analysis.multivariate.components import Pca, PcaModel, pca
from bandrig.analysis.multivariate.feature_space import FeatureSpace
from bandrig.analysis.multivariate.model_map import GOOD, OVERFIT, UNDERFIT, ModelMap, Shading
from bandrig.analysis.multivariate.planes import read_image
from bandrig.analysis.multivariate.prediction import Prediction, RegressionModel, load_model, predict
from bandrig.analysis.multivariate.projection import Derived
from bandrig.analysis.multivariate.recipe import PixelClass, Recipe, Shape, load_recipe
from bandrig.analysis.multivariate.regression import Regression, regress
from bandrig.analysis.multivariate.score_plot import Density, ScorePlot, densities
from bandrig.analysis.multivariate.segmentation import Segmentation, segment
from bandrig.analysis.multivariate.selection import PixelCounts
from bandrig.analysis.multivariate.subsets import Reduction, best_subset, reduce_to
from bandrig.analysis.multivariate.univariate import BandStatistics, Histograms, band_statistics, histograms
from bandrig.analysis.multivariate.validation import Family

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
