"""Multivariate image analysis after Geladi, Swerts and Lindgren (1994), on cubes of any size."""

from bandrig.analysis.multivariate.components import Pca, PcaModel, pca
from bandrig.analysis.multivariate.selection import PixelCounts
from bandrig.analysis.multivariate.univariate import BandStatistics, band_statistics

__all__ = ["BandStatistics", "Pca", "PcaModel", "PixelCounts", "band_statistics", "pca"]
