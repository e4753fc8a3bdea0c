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
