"""Slow cases that vary a test which CI runs, as by its size or seed. See `make test-slow`."""

import pytest


def slow(*values):
    return pytest.param(*values, marks=pytest.mark.slow)
