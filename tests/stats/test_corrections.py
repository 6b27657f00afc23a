import pytest
from statsmodels.stats.multitest import multipletests

from armwise.stats import benjamini_hochberg, holm


@pytest.mark.parametrize(("ours", "method"), [(holm, "holm"), (benjamini_hochberg, "fdr_bh")])
@pytest.mark.parametrize(
    "ps", [[0.03], [0.04, 0.01, 0.01, 0.03, 0.9], [1e-300, 1.0, 0.6, 0.021, 0.02]]
)
def test_statsmodels_agrees_to_the_last_bit(ours, method, ps):
    assert ours([None, *ps]) == [None, *multipletests(ps, method=method)[1]]
    assert ours([None]) == [None]
