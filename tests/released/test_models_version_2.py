"""Recipes, models and spots of version 2 give what they gave when they were written."""

from pathlib import Path

import numpy as np
import pytest

import bandrig

STORED = Path(__file__).parent / "version-2"
CUBE = STORED.parent / "version-1" / "cube.h5"


def test_each_file_gives_the_same_result():
    prediction, spots = bandrig.predict(CUBE, STORED / "model.yaml"), bandrig.measure_spots(CUBE, STORED / "spots.yaml")
    with np.load(STORED / "materials.npz") as before:
        assert np.array_equal(bandrig.segment(CUBE, STORED / "recipe.yaml").labels, before["segment"])
        assert np.array_equal(bandrig.classify(CUBE, model=STORED / "classifier.yaml").labels, before["classify"])
        assert np.array_equal(prediction.labels, before["predict"])
        assert np.array_equal(prediction.outside, before["outside"])
        assert np.array([each.mean for each in spots.spots.values()]) == pytest.approx(before["spots"])
