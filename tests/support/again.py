"""Cases that repeat a slow test at another size or seed. `make test-again` runs them."""

import pytest


def again(*values):
    return pytest.param(*values, marks=pytest.mark.again)
