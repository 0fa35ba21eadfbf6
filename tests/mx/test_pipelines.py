"""Iterators, image functions and data sets give MXNet's batches from the same files and seeds."""

import numpy as np
import pytest

import tenon.mx as mx
from tests.mx import pipelines

TOLERANCES = {"warped_records": 4}  # Before its fifth release, OpenCV warped to a 32nd of a pixel.


@pytest.mark.parametrize("name", pipelines.PIPELINES)
def test_a_pipeline_matches_mxnet(name, tmp_path):
    results = pipelines.run(mx, name, tmp_path)
    with np.load(pipelines.EXPECTED) as expected:
        assert pipelines.layout(results) == expected[f"{name} layout"].item()
        np.testing.assert_allclose(
            pipelines.values(results), expected[name], rtol=1e-4, atol=TOLERANCES.get(name, 1e-3)
        )
