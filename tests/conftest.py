import gc

from hypothesis import HealthCheck, settings

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    max_examples=50,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("seeded")

# These files take long for their few tests. Started last, one would leave the other cores idle.
_SLOWEST = (
    *("queries/test_spark", "incremental/", "deploy/test_dashboards", "demo/test_demo"),
    *("faults/", "acceptance/", "console/test_flows", "browser/", "notices/test_delivery"),
)


def pytest_collection_modifyitems(items):
    items.sort(key=lambda item: not item.nodeid.removeprefix("tests/").startswith(_SLOWEST))


def pytest_collection_finish():
    """Every library and test is loaded by now, and each full collection would walk them all."""
    gc.collect()
    gc.freeze()
