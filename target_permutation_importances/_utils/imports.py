"""Optional libraries."""

import importlib
import warnings
from typing import Any

_DISTRIBUTIONS = {"sklearn": "scikit-learn"}


def require(module: str, purpose: str) -> Any:
    """Import an optional library, or say which one to install."""
    try:
        with warnings.catch_warnings():  # Some libraries change the warning filters as they load.
            return importlib.import_module(module)
    except ImportError as error:
        package = module.partition(".")[0]
        name = _DISTRIBUTIONS.get(package, package)
        raise ImportError(f"{purpose} needs {name}: pip install {name}", name=package) from error
