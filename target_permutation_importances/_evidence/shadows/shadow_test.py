"""The shadow test: each column's importance against the largest that any shadow gets."""

from typing import NamedTuple

import numpy as np

from ..._data.shuffles import Shuffle
from ..._execution.engine import Engine
from ..._stats.significance import at_most, centre, fewest_trials, fwer_p_values
from ..._utils.arrays import Floats, Integers
from ..evidence import Evidence, evidence_from
from .history import History, spread_out
from .trials import Trial, Trials, check_both_halves_were_seen

# With dependent rows, a lucky column takes importance from the shadows, and the null comes out too narrow.
# These corrections were chosen by simulation. With independent rows, one would only cost power.
PAIRING = {"rows": 0, "within_groups": 1, "between_groups": 1, "circular": 1.5}
# With two stages, the second finds most of what is tentative.
_FDR_SHARES = (0.2, 0.8)


class Stage(NamedTuple):
    columns: Integers
    real: Floats  # Trials x `columns`
    shadow: Floats


def run_stage(engine: Engine, trials: Trials, numbers: range, columns: Integers, *, on_residual: bool = False) -> Stage:
    runs = (
        Trial(number=number, columns=columns, is_joint=True, on_residual=on_residual).as_run() for number in numbers
    )
    results = engine.map(trials, runs)
    check_both_halves_were_seen(results)
    real = np.array([result["real"] for result in results])
    shadow = np.array([result["shadow"] for result in results])
    return Stage(columns, real, shadow)


def shadow_test(
    engine: Engine, trials: Trials, *, n_columns: int, n_trials: int, shuffle: Shuffle, alpha: float
) -> tuple[list[Evidence], History]:
    """One stage on the target and, where the trials can, a second on what the accepted columns leave of it."""
    pairing = PAIRING[shuffle.kind]
    engine.progress.expect(n_trials)
    stages = [run_stage(engine, trials, range(n_trials), np.arange(n_columns))]
    if trials.has_residuals and n_trials >= fewest_trials(alpha / 2):
        p_first = fwer_p_values(centre(stages[0].real, stages[0].shadow, pairing))
        others = np.flatnonzero(~at_most(p_first, alpha / 2))
        if 0 < len(others) < n_columns:
            engine.progress.expect(n_trials)
            stages.append(run_stage(engine, trials, range(n_trials), others, on_residual=True))

    fdr_shares = _FDR_SHARES if len(stages) == 2 else (1.0,)
    looks = [
        evidence_from(
            centre(stage.real, stage.shadow, pairing),
            stage.columns,
            alpha=alpha,
            fwer_share=1 / len(stages),
            fdr_share=fdr_share,
        )
        for stage, fdr_share in zip(stages, fdr_shares, strict=True)
    ]
    columns = [stage.columns for stage in stages for _ in range(n_trials)]
    real = spread_out([row for stage in stages for row in stage.real], columns, n_columns)
    shadow = spread_out([row for stage in stages for row in stage.shadow], columns, n_columns)
    return looks, History(real, shadow)
