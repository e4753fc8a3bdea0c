"""scikit-learn's estimator protocol, for classes that must work without scikit-learn."""

import inspect
from collections.abc import Mapping
from typing import Any, Self

from .private_apis import TagsBeforeSklearn16


class Parameters(TagsBeforeSklearn16):
    """Gives `get_params`, `set_params` and a `repr` to a class that stores its arguments under their names."""

    @classmethod
    def _defaults(cls) -> dict[str, Any]:
        parameters = inspect.signature(cls).parameters.values()
        return {p.name: p.default for p in parameters if p.kind not in (p.VAR_KEYWORD, p.VAR_POSITIONAL)}

    def _parameter(self, name: str) -> Any:
        return getattr(self, name)

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """The constructor's arguments; with `deep`, also those of an inner model, as `model__name`."""
        params = {name: self._parameter(name) for name in self._defaults()}
        for name, value in list(params.items()):
            if deep and hasattr(value, "get_params") and not isinstance(value, type):
                params.update({f"{name}__{key}": inner for key, inner in value.get_params().items()})
        return params

    def set_params(self, **params: Any) -> Self:
        """Change the constructor's arguments."""
        known = self._defaults()
        unknown = [key for key in params if key.partition("__")[0] not in known]
        if unknown:
            raise ValueError(f"{type(self).__name__} has no parameter {unknown[0]!r}. It has {list(known)}.")
        for key in sorted(params, key=lambda key: "__" in key):  # A new inner model first, then its settings.
            name, _, inner = key.partition("__")
            if inner:
                self._parameter(name).set_params(**{inner: params[key]})
            else:
                setattr(self, name, params[key])
        return self

    def __sklearn_tags__(self) -> Any:
        from sklearn.utils import InputTags, Tags, TargetTags

        inputs = InputTags(allow_nan=True, sparse=True, categorical=True, string=True)
        return Tags(estimator_type=None, target_tags=TargetTags(required=True), input_tags=inputs)

    def __repr__(self) -> str:
        values = {name: repr(self._parameter(name)) for name in self._defaults()}
        changed = [
            f"{name}={values[name]}" for name, default in self._defaults().items() if values[name] != repr(default)
        ]
        return f"{type(self).__name__}({', '.join(changed)})"


def params_of(estimator: Any) -> Mapping[str, Any]:
    if not hasattr(estimator, "get_params"):
        return getattr(estimator, "__dict__", {})
    takes_deep = _takes_deep(type(estimator))
    return dict(estimator.get_params(deep=False) if takes_deep else estimator.get_params())


def _takes_deep(kind: Any) -> bool:
    code = getattr(kind.get_params, "__code__", None)
    return code is None or code.co_argcount + code.co_kwonlyargcount > 1
