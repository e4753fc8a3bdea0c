"""Settings for the tests and the docstrings' examples alike. They must be made before the libraries load."""

import gc
import os

os.environ["MPLBACKEND"] = "agg"
# The tests run in several processes, whose threads would only wait for one another.
os.environ.setdefault("OMP_NUM_THREADS", "1")
os.environ.setdefault("OMP_THREAD_LIMIT", "1")


def pytest_configure(config):
    # Many tests use a target that one column gives away. Those about the warnings ask for them.
    config.addinivalue_line("filterwarnings", "ignore::target_permutation_importances.DataWarning")


def pytest_collection_finish():
    gc.freeze()  # Every collection would else walk through all the imported frameworks.
