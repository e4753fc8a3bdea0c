"""What a statistician would do instead: one regression, or partial correlations, with Holm's correction."""

import numpy as np
import pandas as pd
import statsmodels.api as sm
from scipy import stats

from .scenarios import Sample


def holm(p_values: np.ndarray, columns: np.ndarray) -> list[int]:
    """statsmodels' version collects garbage in every call, which takes longer than the tests."""
    order = np.argsort(p_values)
    is_below = p_values[order] <= 0.05 / np.arange(len(order), 0, -1)
    return columns[np.sort(order[np.logical_and.accumulate(is_below)])].tolist()


def glm_or_cox(sample: Sample) -> list[int]:
    """Wald tests of all columns in one model. Overdispersed counts get the sandwich's errors."""
    if "event" in sample.options:
        p_values = sm.PHReg(sample.y, sample.X, status=sample.options["event"].astype(int)).fit().pvalues
    else:
        model = sm.GLM(sample.y, sm.add_constant(sample.X), sm.families.Poisson(), exposure=sample.options["exposure"])
        fit = model.fit()
        p_values = (
            model.fit(cov_type="HC1") if fit.pearson_chi2 > 1.5 * fit.df_resid and sample.y.max() > 5 else fit
        ).pvalues[1:]
    return holm(p_values, np.arange(sample.X.shape[1]))


def gls(sample: Sample) -> list[int]:
    """Wald tests of all columns in one model, with AR(1) errors or with a random level for each group."""
    X = sample.X.drop(columns=["date", "code"], errors="ignore").to_numpy(float)
    if "times" in sample.truth:
        rows = np.argsort(sample.truth["times"])
        p_values = sm.GLSAR(sample.y[rows], sm.add_constant(X[rows]), rho=1).iterative_fit(maxiter=6).pvalues[1:]
    else:
        p_values = _mixed_model(X, sample.y, sample.truth["groups"])
    return holm(p_values, np.arange(X.shape[1]))


def _mixed_model(X: np.ndarray, y: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """By restricted maximum likelihood on a grid. A column that is constant in each group has the groups' freedom."""
    sizes, both = np.bincount(groups), np.column_stack([sm.add_constant(X), y])
    means = pd.DataFrame(both).groupby(groups).transform("mean").to_numpy()
    fits = []
    for ratio in np.geomspace(0.01, 100, 25):
        whitened = both - (1 - 1 / np.sqrt(1 + ratio * sizes))[groups, np.newaxis] * means
        design, target = whitened[:, :-1], whitened[:, -1]
        inverse, n_free = np.linalg.inv(design.T @ design), len(y) - design.shape[1]
        slopes = inverse @ design.T @ target
        variance = np.square(target - design @ slopes).sum() / n_free
        deviance = n_free * np.log(variance) + np.log1p(ratio * sizes).sum() - np.linalg.slogdet(inverse)[1]
        fits.append((deviance, (slopes / np.sqrt(variance * np.diag(inverse)))[1:]))
    is_constant = np.isclose(both, means).all(axis=0)[1:-1]
    freedom = np.where(is_constant, len(sizes) - 1 - is_constant.sum(), len(y) - len(sizes) - X.shape[1])
    return 2 * stats.t.sf(np.abs(min(fits, key=lambda fit: fit[0])[1]), freedom)


def partial_correlations(sample: Sample) -> list[int]:
    """Straight lines in the given columns, and flags for a category, are taken out of both sides."""
    given, tested = sample.X[sample.options["given"]], sample.X.drop(columns=sample.options["given"])
    design = sm.add_constant(pd.get_dummies(given).to_numpy(float))
    y = sample.y / sample.options.get("exposure", 1)
    values = tested.to_numpy(float)
    both = np.column_stack([y, np.where(np.isnan(values), np.nanmedian(values, axis=0), values)])
    slopes, _, rank, _ = np.linalg.lstsq(design, both, rcond=None)
    left = both - design @ slopes
    left /= np.maximum(np.linalg.norm(left, axis=0), 1e-30)
    correlations, freedom = left[:, 0] @ left[:, 1:], len(y) - rank - 1
    t = correlations * np.sqrt(freedom / (1 - correlations**2))
    return holm(2 * stats.t.sf(np.abs(t), freedom), tested.columns.to_numpy())
