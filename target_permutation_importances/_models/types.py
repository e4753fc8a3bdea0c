"""What a model and its keywords are, for type annotations."""

from collections.abc import Callable, Mapping
from typing import Any, Literal, Protocol, TypeAlias

from .._utils.arrays import Array, Table


class Model(Protocol):
    """All that is asked of a user's model. Importances, predictions and seeds are looked for by name."""

    @property
    def fit(self) -> Callable[..., Any]: ...


# A model, or a part of one, whose attributes depend on its library.
Estimator: TypeAlias = Any
Keywords: TypeAlias = Mapping[str, Any]
Importance: TypeAlias = Literal["model", "shap", "permutation"] | Callable[[Estimator, Table, Array], Any]
