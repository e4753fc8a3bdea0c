"""Build, copy and set up a model and the estimators inside it. The user's own object is never changed."""

import copy
import inspect
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from .._utils.estimator_protocol import params_of
from .._utils.private_apis import copy_sklearn_settings
from .frameworks import SEED_PARAMS, comes_from, framework_of
from .types import Estimator, Keywords


def set_params(estimator: Estimator, params: Keywords) -> None:
    if params and hasattr(estimator, "set_params"):
        estimator.set_params(**params)
    else:
        for name, value in params.items():
            object.__setattr__(estimator, name, value)  # Also for a frozen dataclass: this is our copy.


def _is_estimator(value: Any) -> bool:
    """Also true of a cross-validation splitter, which has a seed."""
    return not isinstance(value, type) and (hasattr(value, "fit") or hasattr(value, "get_n_splits"))


def walk(value: Any, _parents: tuple[int, ...] = ()) -> Iterator[Any]:
    """A model and every estimator among its parameters, outermost first."""
    if id(value) in _parents:
        return
    if _is_estimator(value):
        yield value
        members = list(params_of(value).values())
    else:
        members = list(value.values() if isinstance(value, dict) else value if isinstance(value, list | tuple) else ())
    for member in members:
        yield from walk(member, (*_parents, id(value)))


def unfitted_copy(value: Any) -> Any:
    """A deep copy, built again from its parameters if it was fitted: a warm start would keep old trees."""
    if not any(map(_is_fitted, walk(value))):
        return copy.deepcopy(value)
    if isinstance(value, list | tuple):
        return type(value)(map(unfitted_copy, value))
    if not hasattr(value, "get_params") or comes_from(value, "sklearn.frozen"):
        return copy.deepcopy(value)
    rebuilt = type(value)(**{name: unfitted_copy(member) for name, member in params_of(value).items()})
    copy_sklearn_settings(value, rebuilt)
    return rebuilt


def _is_fitted(estimator: Estimator) -> bool:
    for method in ("__sklearn_is_fitted__", "is_fitted"):
        if callable(getattr(estimator, method, None)):
            return bool(getattr(estimator, method)())
    return any(name.endswith("_") and not name.startswith("_") for name in getattr(estimator, "__dict__", {}))


def check_instance(model: Estimator) -> None:
    if isinstance(model, type):
        raise TypeError(f"model must be an instance, not a class: pass {model.__name__}() with its brackets.")
    if not callable(getattr(model, "fit", None)):
        raise TypeError(f"model must have a method fit(X, y); {type(model).__name__} has none.")


def build(factory: Callable[..., Any], params: Keywords, seed: int) -> Any:
    """Call a class or a factory function, with the seed if it takes one."""
    params = {name: unfitted_copy(value) if any(True for _ in walk(value)) else value for name, value in params.items()}
    params |= dict.fromkeys(_seed_names(params), seed)
    if any(name in params for name in SEED_PARAMS):
        return factory(**params)
    try:
        signature = inspect.signature(factory).parameters
    except ValueError:  # A compiled class may have no signature.
        return factory(**params)
    names = [name for name in SEED_PARAMS if name in signature]
    if names:  # One with a value of its own wins, since CatBoost refuses two.
        return factory(**params, **{max(names, key=lambda name: signature[name].default is not None): seed})
    if any(parameter.kind is parameter.VAR_KEYWORD for parameter in signature.values()):
        try:
            return factory(**params, random_state=seed)
        except TypeError:  # It passes its keywords on to a model without a seed.
            pass
    return factory(**params)


def _seed_names(params: Keywords) -> list[str]:
    """The aliases of the seed that have a value, else all that are there. CatBoost refuses a second."""
    present = [name for name in SEED_PARAMS if name in params]
    return [name for name in present if params[name] is not None] or present


def configure(model: Estimator, seed: int, threads: int | None) -> None:
    """Seed every estimator in a model; quieten it and limit its threads, unless the user chose those."""
    for estimator in walk(model):
        params, framework = params_of(estimator), framework_of(estimator)
        seeds = _seed_names(params)
        if framework.thread_params and not seeds:  # CatBoost lists only the parameters that were set.
            seeds = [SEED_PARAMS[0]]
        defaults = dict(framework.quiet_params)
        if threads is not None and framework.thread_params:
            defaults[framework.thread_params] = threads
        # Working in place would change the user's X, and with it the later runs.
        copying = {name: True for name in ("copy", "copy_X") if params.get(name) is False}
        set_params(estimator, dict.fromkeys(seeds, seed) | unset(defaults, params) | copying)


def unset(defaults: Mapping[tuple[str, ...], Any], given: Keywords) -> dict[str, Any]:
    """Those defaults that the user did not set under any alias."""
    return {names[0]: value for names, value in defaults.items() if all(given.get(name) is None for name in names)}


def own_copy(model: Estimator) -> Estimator:
    """A checked, unfitted and quiet copy of a user's model, which we are free to change."""
    check_instance(model)
    model = unfitted_copy(model)
    configure(model, seed=0, threads=None)
    return model
