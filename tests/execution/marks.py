import pytest


def on_shared_processes(test):
    """Such tests run together and with the same joblib settings, so that their workers start only once."""
    test = pytest.mark.usefixtures("one_pool")(test)
    return pytest.mark.xdist_group("processes")(test)
