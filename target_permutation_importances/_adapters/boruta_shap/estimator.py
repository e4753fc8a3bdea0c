"""The interface of the `BorutaShap` package, as a front over `boruta`'s machinery."""

import csv
import functools
import os
from collections.abc import Callable
from dataclasses import replace
from numbers import Integral
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pandas as pd
from scipy import sparse

from ..._data.features import as_features, check_can_be_dense, pick_columns
from ..._data.named_columns import Arguments, take_named_columns
from ..._data.notices import warn
from ..._data.shuffles import Shuffle
from ..._data.target import as_groups
from ..._data.text.columns import TextColumns, untested_notices
from ..._evidence.shadows.boruta_test import Record, boruta_test
from ..._evidence.shadows.history import spread_out
from ..._evidence.shadows.study import Study, checked_task
from ..._execution.engine import Engine
from ..._methods.caveats import input_notices, no_split_notices
from ..._models.estimators import own_copy
from ..._models.frameworks import declare_categories
from ..._models.importances import Measure, check_can_measure
from ..._models.rows import dataset_for
from ..._models.types import Estimator, Importance
from ..._stats.hits import decisive_trials
from ..._stats.significance import ACCEPTED, DECISIONS, REJECTED, TENTATIVE
from ..._utils.arrays import Floats, Integers, Label, UserData
from ..._utils.checks import check_choice, check_count, check_level, check_percentile
from ..._utils.estimator_protocol import Parameters
from ..._utils.imports import require
from ..._utils.labels import label_index
from ..._utils.seeds import resolve_random_state, run_seed
from .boxes import plot_boxes
from .default_model import as_numbers, as_regression_target
from .representative_rows import RepresentativeRows

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_IMPORTANCES: dict[str, Importance] = {"shap": "shap", "gini": "model", "perm": "permutation"}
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


def _all_rows(rows: Integers, rng: np.random.Generator) -> Integers:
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
        model: Estimator unfitted model; by default scikit-learn's random forest. It is never changed.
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

    _is_named = True  # A fit of release 3.0.0 always had names.

    def __init__(
        self,
        model: Estimator = None,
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
    def model(self) -> Estimator:
        return self._given_model if self._fitted_model is None else self._fitted_model

    @model.setter
    def model(self, model: Estimator) -> None:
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
        X: UserData,
        y: UserData,
        sample_weight: UserData = None,
        n_trials: int = 20,
        random_state: int | None = 0,
        sample: bool = False,
        train_or_test: str = "test",
        normalize: bool = True,
        verbose: bool = True,
        stratify: UserData = None,
        *,
        n_jobs: int | None = None,
    ) -> Self:
        """Run up to `n_trials` trials.

        Args:
            X: A frame, an array or a list of rows. Without names, its columns are called 0, 1, and so on.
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
        X, y, sample_weight, stratify = take_named_columns(Arguments(X, y, sample_weight, stratify))[:4]
        features = as_features(X)
        check_can_be_dense(features.values, bytes_per_cell=32, purpose="BorutaShap")
        X = pd.DataFrame(features.values.toarray() if sparse.issparse(features.values) else features.values)
        self._check_model()
        check_choice("importance_measure", _lower(self.importance_measure), tuple(_IMPORTANCES))
        check_choice("train_or_test", _lower(train_or_test), ("train", "test"))
        if stratify is not None and not self.classification:
            raise ValueError("stratify needs classes, but classification=False. Leave it out.")
        alpha = check_level("pvalue", self.pvalue)
        n_trials = check_count("n_trials", n_trials)
        percentile = check_percentile(self.percentile)
        study = self._study(
            X,
            y,
            weights=sample_weight,
            strata=stratify,
            seed=resolve_random_state(random_state),
            is_sampled=sample,
            holds_out=_lower(train_or_test) == "test",
        )

        trials = study.model_trials()
        with Engine(n_jobs=n_jobs, progress=bool(verbose)) as engine:
            record = boruta_test(
                engine,
                trials,
                n_columns=study.dataset.n_columns,
                alpha=alpha,
                max_trials=n_trials,
                percentile=percentile,
                keeps_model=True,
            )
        warn(no_split_notices(study.dataset, *record.real, *record.shadow))
        self._store(X, record, normalize)
        self._is_named = features.is_named
        if verbose:
            print(f"{len(self.accepted)} attributes confirmed important: {self.accepted}")
            print(f"{len(self.rejected)} attributes confirmed unimportant: {self.rejected}")
            print(f"{len(self.tentative)} tentative attributes remains: {self.tentative}")
        return self

    def _study(
        self,
        X: pd.DataFrame,
        y: UserData,
        *,
        weights: UserData,
        strata: UserData,
        seed: int,
        is_sampled: bool,
        holds_out: bool,
    ) -> Study:
        features = as_features(X)
        if self._given_model is None:
            forests = require("sklearn.ensemble", "BorutaShap's default model")
            model = own_copy(
                forests.RandomForestClassifier() if self.classification else forests.RandomForestRegressor()
            )
            text = TextColumns.of(X)
            text.found.check_is_clear()
            warn(untested_notices(text.found.untested, features.labels))
            X = as_numbers(text.put_into(X))
        else:
            model = own_copy(self._given_model)
            X = declare_categories(model, X)
        # As the data set's groups, the strata follow their rows.
        strata = None if strata is None else as_groups(strata, features, "stratify")
        dataset, fit_params = dataset_for(model, Arguments(X, y, weights, strata), fit_params=None)
        if self._given_model is None and not self.classification:
            dataset = replace(
                dataset, target=replace(dataset.target, values=as_regression_target(dataset.target.values))
            )

        task = checked_task(model, dataset)
        if self._given_model is not None:
            warn(input_notices(dataset, model, task))

        importance = _IMPORTANCES[_lower(self.importance_measure)]
        check_can_measure(importance, model)
        explained: Callable[[Integers, np.random.Generator], Integers] = _all_rows
        if is_sampled and importance == "shap":
            explained = RepresentativeRows.of(dataset.features.values, run_seed(seed, 0))
        return Study(
            dataset=dataset,
            model=model,
            task=task,
            fit_params=fit_params,
            shuffle=Shuffle("rows", dataset.n_rows),
            measure=Measure(importance, holds_out=holds_out, strata=dataset.groups, rows_to_explain=explained),
            seed=seed,
        )

    def _store(self, X: pd.DataFrame, record: Record, normalize: bool) -> None:
        real, shadow, n_columns = record.real, record.shadow, X.shape[1]
        is_shap = _lower(self.importance_measure) == "shap"
        self.shap_values = np.concatenate([real[-1], shadow[-1]]) if is_shap else None
        if normalize:
            pairs = [_z_scores(*trial) for trial in zip(real, shadow, strict=True)]
            real = [pair[0] for pair in pairs]
            shadow = [pair[1] for pair in pairs]
        summaries = [[summarise(values) for summarise in _SHADOW_SUMMARIES.values()] for values in shadow]
        history = np.hstack([spread_out(real, record.columns, n_columns), summaries])
        self.history_x = pd.DataFrame(_after_zeros(history), columns=label_index([*X.columns, *_SHADOW_SUMMARIES]))
        self.history_shadow = _after_zeros(spread_out(shadow, record.columns, n_columns))
        self.history_hits = _after_zeros(np.cumsum(record.hits, axis=0))
        self.hits = self.history_hits[-1].copy()
        self.starting_X, self.all_columns = X.copy(), X.columns.to_numpy()
        self._fitted_model, self._is_normalized = record.last_model, normalize
        self._decide(record.decisions)

    def _decide(self, decisions: Integers) -> None:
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

    def _trial_history(self) -> Floats:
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

    def transform(self, X: UserData) -> UserData:
        """The accepted columns of `X`."""
        self._check_fitted()
        return self._pick(X, tentative=False)

    def _pick(self, X: Any, tentative: bool) -> Any:
        chosen = np.flatnonzero(self._decisions <= (TENTATIVE if tentative else ACCEPTED))
        return pick_columns(X, list(self.starting_X.columns), self._is_named, chosen.tolist())

    def _decisive_history(self) -> Floats:
        """Each column's trials up to its decision, moved so that all trials have the same bar for a hit.

        Trials differ in their columns, and so in their scale. Unaligned, a box would not show the hits that decided.
        """
        history, n_columns = self._trial_history(), len(self._decisions)
        is_maximum = self.percentile == 100
        bars = (
            history[:, n_columns] if is_maximum else np.nanpercentile(self.history_shadow[1:], self.percentile, axis=1)
        )
        aligned = history - bars[:, np.newaxis] + np.median(bars)
        decisive = decisive_trials(self.history_hits[1:].astype(np.int64), self.pvalue / n_columns)
        aligned[:, :n_columns][np.arange(len(history))[:, np.newaxis] >= decisive] = np.nan
        return np.asarray(aligned)

    def _ranked(self, history: Floats, average: Callable[..., Floats]) -> tuple[list[Label], Floats, list[str]]:
        """Names, trials x columns of importances, and decisions, with the shadows' summaries; strongest first."""
        decisions = [DECISIONS[decision] for decision in self._decisions] + ["shadow"] * len(_SHADOW_SUMMARIES)
        order, names = np.argsort(-average(history, axis=0), kind="stable"), list(self.history_x.columns)
        return [names[i] for i in order], history[:, order], [decisions[i] for i in order]

    def results_to_csv(self, filename: str | os.PathLike[str] = "feature_importance") -> None:
        """Write `<filename>.csv`: each column's mean importance, its deviation and its decision."""
        names, history, decisions = self._ranked(self._trial_history(), np.nanmean)
        # A spreadsheet would run a name such as "=A1" as a formula.
        names = [f"'{name}" if isinstance(name, str) and name.startswith(_FORMULA_STARTS) else name for name in names]
        # Unless told to, the csv module leaves a carriage return unquoted, which breaks the row.
        quoting = csv.QUOTE_MINIMAL if all(str(name).isprintable() for name in names) else csv.QUOTE_NONNUMERIC
        table = {
            "Features": label_index(names),
            "Average Feature Importance": np.nanmean(history, axis=0),
            "Standard Deviation Importance": pd.DataFrame(history).std().to_numpy(),
            "Decision": [decision.capitalize() for decision in decisions],
        }
        pd.DataFrame(table).to_csv(f"{os.fspath(filename)}.csv", index=False, quoting=quoting)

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
        names, history, decisions = self._ranked(self._decisive_history(), np.nanmedian)
        y_label = ("Z-score" if self._is_normalized else "Importance") + ", each trial aligned on its bar"
        if y_scale == "log" and np.nanmin(history) <= 0:
            shift = 0.01 * (np.nanmax(history) - np.nanmin(history) or 1) - np.nanmin(history)
            history, y_label = history + shift, f"{y_label}, + {shift:.2g}"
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


def _z_scores(real: Floats, shadow: Floats) -> tuple[Floats, Floats]:
    both = np.concatenate([real, shadow])
    spread = both.std() or 1.0
    return (real - both.mean()) / spread, (shadow - both.mean()) / spread


def _after_zeros(history: Floats) -> Floats:
    return np.vstack([np.zeros(history.shape[1]), history])
