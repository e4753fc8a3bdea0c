"""Settings for the tests and the docstrings' examples alike. They must be made before the libraries load."""

import os

os.environ["MPLBACKEND"] = "agg"
os.environ.setdefault("OMP_NUM_THREADS", "1")  # The tests run in several processes.
