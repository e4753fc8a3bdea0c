"""The forest's last look, for what no simple statistic sees. It stops as soon as it has nothing to find."""

import math
from dataclasses import replace

import numpy as np

from ..._data.binned import Binned
from ..._data.shuffles import Shuffle
from ..._execution.engine import Engine
from ..._forest.estimator import Forest
from ..._forest.sizes import resolve_sizes
from ..._stats.significance import Scores, centre, fewest_trials
from ..._stats.surprise import as_score, surprise
from ..._utils.arrays import Floats, Integers
from ..._utils.seeds import SAMPLE_STREAM, run_rng
from ..evidence import Evidence, Reasons, evidence_from
from .forest_trials import ForestTrials
from .history import History
from .shadow_test import PAIRING, run_stage

MOST_ROWS = 20_000  # The scan has seen them all.
_BATCH = 4  # Fixed, so that `n_jobs` changes no result
_FEWEST_TREES = 50
# To go on, a column must lead all shadows so far by this many deviations of the trials' best shadows.
_LEAD = 0.5


def last_look_trials(binned: Binned, targets: Floats, shuffle: Shuffle, seed: int) -> ForestTrials:
    if shuffle.n_rows > MOST_ROWS:
        rows = shuffle.subsample(MOST_ROWS / shuffle.n_rows, run_rng(seed, SAMPLE_STREAM))
        binned, targets, shuffle = binned.take_rows(rows), targets[:, rows], shuffle.take(rows)
    usual = resolve_sizes(Forest(), shuffle.n_rows, 2 * len(binned.codes)).n_trees
    return ForestTrials(
        forest=Forest(n_estimators=max(usual // 2, _FEWEST_TREES)),
        binned=binned,
        targets=targets - targets.mean(axis=1, keepdims=True),
        weights=None,
        is_event=None,
        shuffle=shuffle,
        random_state=seed,
    )


def last_look(
    engine: Engine, trials: ForestTrials, tested: Integers, *, alpha: float, share: float
) -> tuple[list[Evidence], History]:
    """All columns are in the fits, but only those `tested` are in the test."""
    everything = np.arange(len(trials.binned.codes))
    most_trials = _BATCH * math.ceil(fewest_trials(alpha * share) / _BATCH)
    real, shadow = np.empty((0, len(everything))), np.empty((0, len(everything)))
    while True:
        engine.progress.expect(_BATCH)
        batch = run_stage(engine, trials, range(len(real), len(real) + _BATCH), everything)
        real, shadow = np.vstack([real, batch.real]), np.vstack([shadow, batch.shadow])
        if len(tested) == 0:
            return [], History(real, shadow)
        centred = centre(real[:, tested], shadow[:, tested], PAIRING[trials.shuffle.kind])
        if len(real) >= most_trials or not _has_a_leader(centred):
            break

    look = evidence_from(centred, tested, alpha=alpha, fwer_share=share, fdr_share=0)
    deviation = max(float(centred.null.std()), 1e-12)
    nothing = np.zeros(len(tested), np.int64)
    look = replace(
        look,
        score=_on_the_scans_scale(look.score / deviation),
        threshold=_on_the_scans_scale(look.threshold / deviation),
        # Cut short, it says nothing: its smallest p-value would only be that of few trials.
        p_family=look.p_family if len(real) >= most_trials else np.ones(len(tested)),
        reasons=Reasons(np.full(len(tested), "forest", object), nothing - 1, nothing),
    )
    return [look], History(real, shadow)


def _has_a_leader(centred: Scores) -> bool:
    best_shadows = centred.null.max(axis=1)
    bar = best_shadows.max() + _LEAD * best_shadows.std() + centred.tolerance
    return bool((centred.score[~centred.is_unused] > bar).any())


def _on_the_scans_scale(deviations: Floats) -> Floats:
    return as_score(surprise(np.maximum(deviations, 0) ** 2, 1))
