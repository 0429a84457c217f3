import numpy as np
import pytest

from agent.stats.windows import mean, median, windows


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("missing", [0, 0.5])
@pytest.mark.parametrize("size", [1, 2, 7, 30])
def test_sliding_summaries_match_numpy(size, missing):
    rng = np.random.default_rng(size)
    rows = np.where(rng.random((50, 4)) < missing, np.nan, rng.normal(size=(50, 4)))
    reference = np.lib.stride_tricks.sliding_window_view(rows, size, axis=0)
    np.testing.assert_allclose(mean(windows(rows, size)), np.nanmean(reference, axis=-1))
    np.testing.assert_allclose(median(windows(rows, size)), np.nanmedian(reference, axis=-1))
    if size > 1:
        np.testing.assert_allclose(median(windows(rows, size), size), np.median(reference, axis=-1))
