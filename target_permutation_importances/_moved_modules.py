"""Pickles name the module of each class and function. This keeps the names in released pickles importable."""

import importlib
import sys
from types import ModuleType

_PACKAGE = __name__.partition(".")[0]
# The modules of release 3.0.0, and where their public contents are now.
_MOVED = {
    "_boruta": "_methods.boruta",
    "_boruta_shap": "_adapters.boruta_shap.estimator",
    "_calculators": "_results.calculators",
    "_plots": "_results.plots",
    "_selection": "_results.selection",
    "_selectors": "_adapters.selectors",
    "_shadow_test": "_methods.select",
}


class _Forwarder(ModuleType):
    """Imports its target only when a pickle asks, since the selectors load scikit-learn."""

    def __getattr__(self, name: str) -> object:
        if name.startswith("_"):
            raise AttributeError(name)
        target = _MOVED[self.__name__.rpartition(".")[2]]
        return getattr(importlib.import_module(f"{_PACKAGE}.{target}"), name)


def register() -> None:
    for old in _MOVED:
        sys.modules[f"{_PACKAGE}.{old}"] = _Forwarder(f"{_PACKAGE}.{old}")
