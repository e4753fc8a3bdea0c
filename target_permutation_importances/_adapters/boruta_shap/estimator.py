"""The interface of the `BorutaShap` package, as a front over `boruta`'s machinery."""

import functools
import os
from dataclasses import replace
from numbers import Integral
from typing import TYPE_CHECKING, Any, Self, cast

import numpy as np
import pandas as pd

from ..._data.features import as_features, pick_columns
from ..._data.target import as_groups
from ..._evidence.shadows.study import Study, prepare_study
from ..._evidence.shadows.trials import ModelTrials
from ..._methods.boruta import Record, check_percentile, run_boruta
from ..._models.estimators import unfitted_copy
from ..._models.frameworks import declare_categories
from ..._models.importances import Measure
from ..._results.plots import plot_boxes
from ..._results.selection import ACCEPTED, DECISIONS, REJECTED, TENTATIVE, spread_out
from ..._utils.arrays import Array
from ..._utils.checks import check_choice, check_count, check_level
from ..._utils.estimator_protocol import Parameters
from ..._utils.imports import require
from ..._utils.labels import label_index
from ..._utils.seeds import run_seed
from .default_model import as_numbers, as_regression_target
from .representative_rows import RepresentativeRows

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_IMPORTANCES = {"shap": "shap", "gini": "model", "perm": "permutation"}
_SHADOW_SUMMARIES: dict[str, Any] = {
    "Max_Shadow": np.max,
    "Min_Shadow": np.min,
    "Mean_Shadow": np.mean,
    "Median_Shadow": np.median,
}
_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


def load_data(data_type: str = "classification") -> tuple[pd.DataFrame, pd.Series]:
    """Example data from scikit-learn, with no download: breast cancer, or diabetes for `"regression"`.

    Examples:
        >>> X, y = load_data("regression")
        >>> X.shape
        (442, 10)
    """
    check_choice("data_type", _lower(data_type), ("classification", "regression"))
    datasets = require("sklearn.datasets", "load_data")
    load = datasets.load_diabetes if _lower(data_type) == "regression" else datasets.load_breast_cancer
    X, y = load(return_X_y=True, as_frame=True)
    return X.rename(columns=str), y


def _lower(option: Any) -> Any:
    return option.lower() if isinstance(option, str) else option


def _all_rows(rows: Array, rng: np.random.Generator) -> Array:
    return rows


def _also_in_early_order(fit: Any) -> Any:
    """Before release 1.0.17, `fit` had no `sample_weight`: an integer in its place is `n_trials`."""

    @functools.wraps(fit)
    def shifted(self: Any, *arguments: Any, **keywords: Any) -> Any:
        if len(arguments) > 2 and isinstance(arguments[2], Integral):
            arguments = (*arguments[:2], keywords.pop("sample_weight", None), *arguments[2:])
        return fit(self, *arguments, **keywords)

    return shifted


class BorutaShap(Parameters):
    """Boruta with SHAP values, for code written against the `BorutaShap` package.

    Args:
        model: Any unfitted model; by default scikit-learn's random forest. It is never changed.
        importance_measure: `"shap"`, `"gini"` (the model's own) or `"perm"`, in any letter case.
        classification: Whether the target holds classes.
        percentile: The percentile of the shadows that a column must beat for a hit.
        pvalue: The level of the binomial tests. It is not an error rate.

    Attributes:
        accepted: The confirmed columns. `tentative` and `rejected` hold the others.
        history_x: A row of zeros, then each trial's importances, with `Max_Shadow`, `Min_Shadow`,
            `Mean_Shadow` and `Median_Shadow` as extra columns. `history_shadow` has the shadows' importances.
        history_hits: The hits so far, after each trial. `hits` is its last row.
        all_columns: All column names. `columns` are those not rejected.
        starting_X: The fitted data. `X` has its columns that were not rejected.
        shap_values: Mean absolute SHAP values in the last trial: its columns, then their shadows.
        model: After `fit`, the last fitted copy.

    Examples:
        >>> X, y = load_data("regression")
        >>> selector = BorutaShap(importance_measure="gini", classification=False)
        >>> selector.fit(X[["bmi", "sex"]], y, n_trials=6, verbose=False).accepted
        ['bmi']
    """

    def __init__(
        self,
        model: Any = None,
        importance_measure: str = "Shap",
        classification: bool = True,
        percentile: float = 100,
        pvalue: float = 0.05,
    ) -> None:
        self.model = model
        self.importance_measure = importance_measure
        self.classification = classification
        self.percentile = percentile
        self.pvalue = pvalue
        self._check_model()

    @property
    def model(self) -> Any:
        return self._given_model if self._fitted_model is None else self._fitted_model

    @model.setter
    def model(self, model: Any) -> None:
        # Kept apart, since a fitted copy is set up for one trial's shadows and cannot start another fit.
        self._given_model, self._fitted_model = model, None

    def _parameter(self, name: str) -> Any:
        return self._given_model if name == "model" else getattr(self, name)

    def _check_model(self) -> None:
        if self._given_model is not None and not hasattr(self._given_model, "fit"):
            raise AttributeError(f"model must have a method fit(X, y); {type(self._given_model).__name__} has none.")

    @_also_in_early_order
    def fit(
        self,
        X: pd.DataFrame,
        y: Any,
        sample_weight: Any = None,
        n_trials: int = 20,
        random_state: int | None = 0,
        sample: bool = False,
        train_or_test: str = "test",
        normalize: bool = True,
        verbose: bool = True,
        stratify: Any = None,
        *,
        n_jobs: int | None = None,
    ) -> Self:
        """Run up to `n_trials` trials.

        Args:
            X: A pandas frame.
            y: The target.
            sample_weight: A weight per row. A row with weight 0 is left out.
            n_trials: The most fits.
            random_state: A non-negative integer, or `None` for a fresh one.
            sample: Explain only a sample of rows whose isolation-forest scores match those of all.
            train_or_test: `"test"` fits each trial on a new 70% of the rows and measures on the other 30%.
                `"train"` uses all rows for both.
            normalize: Turn each trial's importances, real and shadow together, into z-scores.
            verbose: Show progress, and print the three lists.
            stratify: A label per row, to split evenly over.
            n_jobs: Trials at once, as in joblib.
        """
        if not isinstance(X, pd.DataFrame):
            raise AttributeError(f"X must be a pandas DataFrame, not a {type(X).__name__}. Pass pandas.DataFrame(X).")
        self._check_model()
        check_choice("importance_measure", _lower(self.importance_measure), tuple(_IMPORTANCES))
        check_choice("train_or_test", _lower(train_or_test), ("train", "test"))
        if stratify is not None and not self.classification:
            raise ValueError("stratify needs classes, but classification=False. Leave it out.")
        settings = (
            check_level("pvalue", self.pvalue),
            check_count("n_trials", n_trials),
            check_percentile(self.percentile),
        )

        study = self._study(X, y, sample_weight, random_state, sample, _lower(train_or_test) == "test", stratify)
        with study.engine(n_trials, n_jobs, bool(verbose)) as engine:
            record = run_boruta(engine, len(study.labels), *settings, keeps_model=True)
        self._store(X, record, normalize)
        if verbose:
            print(f"{len(self.accepted)} attributes confirmed important: {self.accepted}")
            print(f"{len(self.rejected)} attributes confirmed unimportant: {self.rejected}")
            print(f"{len(self.tentative)} tentative attributes remains: {self.tentative}")
        return self

    def _study(
        self,
        X: pd.DataFrame,
        y: Any,
        weights: Any,
        random_state: int | None,
        sample: bool,
        holds_out: bool,
        stratify: Any,
    ) -> Study:
        features, importance = as_features(X), _IMPORTANCES[_lower(self.importance_measure)]
        if self._given_model is None:
            forests = require("sklearn.ensemble", "BorutaShap's default model")
            model = forests.RandomForestClassifier() if self.classification else forests.RandomForestRegressor()
            X = as_numbers(X)
        else:
            model = unfitted_copy(self._given_model)
            X = declare_categories(model, X)
        strata = None if stratify is None else as_groups(stratify, features, "stratify")
        study = prepare_study(
            X,
            y,
            model,
            method=[],
            sample_weight=weights,
            fit_params=None,
            importance=importance,
            shuffle="rows",
            groups=None,
            random_state=random_state,
            checkpoint=None,
            bins_once=False,
        )
        trials = cast(ModelTrials, study.trials)
        if self._given_model is None and not self.classification:
            trials = replace(trials, y=as_regression_target(trials.y))
        if strata is not None and weights is not None:
            strata = strata[np.asarray(weights) > 0]
        explained: Any = _all_rows
        if sample and importance == "shap":
            explained = RepresentativeRows.of(trials.features.values, run_seed(trials.random_state, 0))
        return replace(study, trials=replace(trials, measure=Measure(importance, holds_out, strata, explained)))

    def _store(self, X: pd.DataFrame, record: Record, normalize: bool) -> None:
        real, shadow, n_columns = record.real, record.shadow, X.shape[1]
        is_shap = _lower(self.importance_measure) == "shap"
        self.shap_values = np.concatenate([real[-1], shadow[-1]]) if is_shap else None
        if normalize:
            real, shadow = map(list, zip(*map(_z_scores, real, shadow), strict=True))
        summaries = [[summarise(values) for summarise in _SHADOW_SUMMARIES.values()] for values in shadow]
        history = np.hstack([spread_out(real, record.columns, n_columns), summaries])
        self.history_x = pd.DataFrame(_after_zeros(history), columns=label_index([*X.columns, *_SHADOW_SUMMARIES]))
        self.history_shadow = _after_zeros(spread_out(shadow, record.columns, n_columns))
        self.history_hits = _after_zeros(record.hits.cumsum(axis=0))
        self.hits = self.history_hits[-1].copy()
        self.starting_X, self.all_columns = X.copy(), X.columns.to_numpy()
        self._fitted_model, self._is_normalized = record.last_model, normalize
        self._decide(record.decisions)

    def _decide(self, decisions: Array) -> None:
        self._decisions, labels = decisions, list(self.starting_X.columns)
        self.accepted, self.tentative, self.rejected = (
            [labels[position] for position in np.flatnonzero(decisions == decision)]
            for decision in (ACCEPTED, TENTATIVE, REJECTED)
        )
        self.X = self.starting_X.iloc[:, np.flatnonzero(decisions != REJECTED)]
        self.columns = self.X.columns.to_numpy()

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "history_x")

    def _check_fitted(self) -> None:
        if not self.__sklearn_is_fitted__():
            raise AttributeError("This BorutaShap is not fitted yet. Call fit first.")

    def _trial_history(self) -> Array:
        """`history_x` without its row of zeros, by position: a user's column may be called `Max_Shadow`."""
        self._check_fitted()
        return np.asarray(self.history_x.to_numpy()[1:])

    def TentativeRoughFix(self) -> None:
        """Accept each tentative column whose median importance beats the median `Max_Shadow`; reject the rest."""
        medians = np.nanmedian(self._trial_history(), axis=0)
        n_columns, undecided = len(self._decisions), self.tentative
        verdicts = np.where(medians[:n_columns] > medians[n_columns], ACCEPTED, REJECTED)
        self._decide(np.where(self._decisions == TENTATIVE, verdicts, self._decisions))
        for word, decided in (("accepted", set(self.accepted)), ("rejected", set(self.rejected))):
            moved = [label for label in undecided if label in decided]
            print(f"{len(moved)} tentative features are now {word}: {moved}")

    def Subset(self, tentative: bool = False) -> pd.DataFrame:
        """The accepted columns of the fitted data, and the tentative ones if asked."""
        self._check_fitted()
        return self._pick(self.starting_X, tentative)

    def transform(self, X: Any) -> Any:
        """The accepted columns of `X`."""
        self._check_fitted()
        return self._pick(X, tentative=False)

    def _pick(self, X: Any, tentative: bool) -> Any:
        chosen = np.flatnonzero(self._decisions <= (TENTATIVE if tentative else ACCEPTED))
        return pick_columns(X, list(self.starting_X.columns), True, chosen.tolist())

    def _ranked(self) -> tuple[list[Any], Array, list[str]]:
        """Names, trials x columns of importances, and decisions, with the shadows' summaries; strongest first."""
        history = self._trial_history()
        decisions = [DECISIONS[decision] for decision in self._decisions] + ["shadow"] * len(_SHADOW_SUMMARIES)
        order, names = np.argsort(-np.nanmean(history, axis=0), kind="stable"), list(self.history_x.columns)
        return [names[i] for i in order], history[:, order], [decisions[i] for i in order]

    def results_to_csv(self, filename: str | os.PathLike[str] = "feature_importance") -> None:
        """Write `<filename>.csv`: each column's mean importance, its deviation and its decision."""
        names, history, decisions = self._ranked()
        # A spreadsheet would run a name such as "=A1" as a formula.
        names = [f"'{name}" if isinstance(name, str) and name.startswith(_FORMULA_STARTS) else name for name in names]
        table = {
            "Features": label_index(names),
            "Average Feature Importance": np.nanmean(history, axis=0),
            "Standard Deviation Importance": pd.DataFrame(history).std().to_numpy(),
            "Decision": [decision.capitalize() for decision in decisions],
        }
        pd.DataFrame(table).to_csv(f"{os.fspath(filename)}.csv", index=False)

    def plot(
        self,
        X_rotation: float = 90,
        X_size: float = 8,
        figsize: tuple[float, float] = (12, 8),
        y_scale: str = "log",
        which_features: str = "all",
        display: bool = True,
    ) -> "Axes":
        """Draw box plots: green accepted, yellow tentative, red rejected, blue shadow. Needs matplotlib.

        Args:
            X_rotation: The angle of the names.
            X_size: Their font size.
            figsize: The figure's size. It is widened if the names would not fit.
            y_scale: A matplotlib scale. For `"log"`, values are shifted above zero.
            which_features: `"all"`, `"accepted"`, `"tentative"` or `"rejected"`.
            display: Show the figure. Either way, it can be saved through the axes returned.
        """
        check_choice("which_features", _lower(which_features), ("all", *DECISIONS))
        names, history, decisions = self._ranked()
        y_label = "Z-score" if self._is_normalized else "Importance"
        if y_scale == "log" and np.nanmin(history) <= 0:
            shift = 0.01 * (np.nanmax(history) - np.nanmin(history) or 1) - np.nanmin(history)
            history, y_label = history + shift, f"{y_label} + {shift:.2g}"
        shown = [
            i
            for i, decision in enumerate(decisions)
            if _lower(which_features) in ("all", decision) or decision == "shadow"
        ]
        return plot_boxes(
            [names[i] for i in shown],
            [history[np.isfinite(history[:, i]), i] for i in shown],
            [decisions[i] for i in shown],
            y_label=y_label,
            y_scale=y_scale,
            figsize=figsize,
            rotation=X_rotation,
            font_size=X_size,
            display=display,
        )


def _z_scores(real: Array, shadow: Array) -> tuple[Array, Array]:
    both = np.concatenate([real, shadow])
    spread = both.std() or 1.0
    return (real - both.mean()) / spread, (shadow - both.mean()) / spread


def _after_zeros(history: Array) -> Array:
    return np.vstack([np.zeros(history.shape[1]), history])
