"""What a statistician would do instead: one regression, or partial correlations, with Holm's correction."""

import numpy as np
import statsmodels.api as sm
from statsmodels.stats.multitest import multipletests

from .scenarios import Sample


def holm(p_values: np.ndarray, columns: np.ndarray) -> list[int]:
    return columns[multipletests(np.nan_to_num(p_values, nan=1), 0.05, method="holm")[0]].tolist()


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
