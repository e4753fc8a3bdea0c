"""Work that `peers.call` runs in a process of its own. It must run in every peer's environment.

Each job imports its own libraries before any clock starts. A job that times something does so once, after
a small warm-up, so that the caller can alternate between the contestants.
"""

import cProfile
import json
import pstats
import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd


def timed(work, clock=time.perf_counter):
    start = clock()
    result = work()
    return clock() - start, result


def named(X):
    return pd.DataFrame(X, columns=[f"x{position}" for position in range(X.shape[1])])


def positions(names):
    return sorted(int(name[1:]) for name in names)


def warm(tpi, dtype):
    X = np.random.default_rng(0).normal(size=(100, 3)).astype(dtype)
    y = X[:, 0] + X[:, 1] * X[:, 2]
    tpi.select(X, y, progress=False)
    tpi.select(X, y, tpi.Forest(n_estimators=5), progress=False)
    tpi.boruta(X, y, max_trials=1, progress=False)


def peak_megabytes():
    """Linux only. Unlike `getrusage`, this does not inherit the parent's peak."""
    status = Path("/proc/self/status")
    lines = status.read_text().splitlines() if status.exists() else []
    return next((int(line.split()[1]) * 1024 / 1e6 for line in lines if line.startswith("VmHWM")), float("nan"))


def ours(method, X, y, seed=0, n_jobs=1, with_forest=False):
    import target_permutation_importances as tpi

    warm(tpi, X.dtype)
    call, model = getattr(tpi, method), tpi.Forest() if with_forest else None
    seconds, result = timed(lambda: call(X, y, model, random_state=seed, n_jobs=n_jobs, progress=False))
    return {
        "seconds": seconds,
        "found": result.accepted,
        "peak_megabytes": peak_megabytes(),
        "digest": result.table.to_csv(),
    }


def repeated(X, y, seed=0, n_jobs=1, times=7):
    """The quickest of some default `select`s, since short timings swing widely."""
    import target_permutation_importances as tpi

    warm(tpi, X.dtype)
    runs = [timed(lambda: tpi.select(X, y, random_state=seed, n_jobs=n_jobs, progress=False)) for _ in range(times)]
    return {
        "seconds": min(seconds for seconds, _ in runs),
        "found": runs[0][1].accepted,
        "peak_megabytes": peak_megabytes(),
        "digest": runs[0][1].table.to_csv(),
    }


def beside_select(X, y, method, seed=0, times=3):
    """The quickest of some calls of `select` or `signals`, once its code is compiled."""
    import target_permutation_importances as tpi

    call = getattr(tpi, method)
    call(X[:400, :20], y[:400], n_jobs=1, progress=False)
    runs = [timed(lambda: call(X, y, random_state=seed, n_jobs=1, progress=False)) for _ in range(times)]
    return {
        "seconds": min(seconds for seconds, _ in runs),
        "found": runs[0][1].features if method == "signals" else runs[0][1].accepted,
        "peak_megabytes": peak_megabytes(),
    }


def checks(X, y, seed=0):
    """The part of `select` that looks for leaks, order, repeats and groups."""
    import target_permutation_importances as tpi
    from target_permutation_importances._data.dataset import make_dataset
    from target_permutation_importances._methods.caveats import unaware_notices

    warm(tpi, X.dtype)
    dataset = make_dataset(X, y)
    return {"seconds": timed(lambda: unaware_notices(dataset, "classification"))[0]}


def dependent(kind, n_rows, shuffle="auto", seed=0):
    """Five of fifty float32 columns matter. Each, and the noise, has a level in each group or is AR(1), or both."""
    from scipy import signal

    import target_permutation_importances as tpi

    def table(n_rows):
        rng, length = np.random.default_rng(seed), {"groups": 20, "panel": 200}.get(kind, n_rows)
        values = rng.standard_normal((51, n_rows // length, length), np.float32)
        if kind in ("series", "panel"):
            values = signal.lfilter(np.float32([0.44]), np.float32([1, -0.9]), values)
        if kind in ("groups", "panel"):
            values += rng.standard_normal((51, n_rows // length, 1), np.float32)
        values, (unit, period) = values.reshape(51, -1), np.divmod(np.arange(n_rows), length)
        keys = {"groups": {"id": unit}, "series": {"time": period}, "panel": {"id": unit, "time": period}}
        return named(values[:50].T).assign(**keys.get(kind, {})), 0.3 * values[:5].sum(axis=0) + values[50]

    tpi.select(*table(60_000), shuffle=shuffle, progress=False)
    X, y = table(n_rows)
    runs = [timed(lambda: tpi.select(X, y, shuffle=shuffle, random_state=seed, progress=False)) for _ in range(3)]
    found = positions(name for name in runs[0][1].accepted if name.startswith("x"))
    return {"seconds": min(seconds for seconds, _ in runs), "found": found, "peak_megabytes": peak_megabytes()}


def effects(X, y, seed=0):
    """The share of `select` that goes to the effects, by the profiler."""
    import target_permutation_importances as tpi

    warm(tpi, X.dtype)
    with cProfile.Profile() as profile:
        seconds, _ = timed(lambda: tpi.select(X, y, random_state=seed, progress=False))
    own = pstats.Stats(profile).get_stats_profile().func_profiles["measure_effects"].cumtime
    return {"seconds": seconds, "share_of_effects": own / seconds}


def reading_numbers(X, y, seed=0):
    """All that `select` does before it looks at the columns: the checks, the reader, and the search for totals."""
    import target_permutation_importances as tpi
    from target_permutation_importances._data.named_columns import Arguments
    from target_permutation_importances._methods.intake import observations

    warm(tpi, X.dtype)
    arguments = Arguments(named(X), y, None, None)
    return {"seconds": min(timed(lambda: observations(None, arguments, None, "auto"))[0] for _ in range(3))}


def text(n_rows, is_written, seed=0):
    """Twenty columns of 1,000 texts each: plain labels, or numbers, dates and spellings as people write them."""
    import target_permutation_importances as tpi
    from target_permutation_importances._data.text.columns import TextColumns

    rng, numbers = np.random.default_rng(seed), np.arange(1000)
    forms = [
        [f"{number} kg" if number else "?" for number in numbers],
        [f"${37.5 * number:,.2f}" for number in numbers],
        list(pd.date_range("2020", periods=1000).strftime("%d/%m/%Y")),
        [f"{'Shop' if number % 2 else 'SHOP'} {number // 2}" for number in numbers],
    ]
    forms = forms if is_written else [[f"shop {number}" for number in numbers]]
    codes = rng.integers(1000, size=(20, n_rows))
    X = pd.DataFrame({f"x{j}": pd.Series(forms[j % len(forms)]).array.take(own) for j, own in enumerate(codes)})
    y = codes[:4].sum(axis=0) / 1000 + rng.normal(size=n_rows)
    tpi.select(X[:60_000], y[:60_000], shuffle="rows", progress=False)
    runs = [timed(lambda: tpi.select(X, y, shuffle="rows", random_state=seed, progress=False)) for _ in range(2)]
    hashing = min(timed(lambda: [pd.factorize(column) for _, column in X.items()])[0] for _ in range(3))
    reading = min(timed(lambda: TextColumns.of(X))[0] for _ in range(3))
    return {
        "seconds": min(seconds for seconds, _ in runs),
        "found": positions(runs[0][1].accepted),
        "beyond_hashing": reading - hashing,
    }


def question(kind, X, seed=0):
    """The first ten columns move a number, a rate or a hazard."""
    import target_permutation_importances as tpi

    rng = np.random.default_rng(seed)
    signal, span = 0.1 * X[:, :10].sum(axis=1), rng.uniform(0.2, 2, len(X))
    lifetime = rng.exponential(np.exp(-signal))
    per_row = {
        "numbers": {"y": signal + rng.normal(size=len(X))},
        "exposure": {"y": rng.poisson(span * np.exp(signal)), "exposure": span},
        "event": {"y": np.minimum(lifetime, span), "event": lifetime < span},
    }[kind]
    tpi.select(X[:500], **{name: values[:500] for name, values in per_row.items()}, progress=False)
    seconds, result = timed(lambda: tpi.select(X, **per_row, random_state=seed, progress=False))
    return {"seconds": seconds, "found": result.accepted}


def sparse(size, seed=0):
    """Ten ones to a column, but the first three are set in 2% of the rows, and add 1 to the log odds."""
    import scipy.sparse

    import target_permutation_importances as tpi

    rng = np.random.default_rng(seed)
    signal = scipy.sparse.csr_array(rng.random((size, 3)) < 0.02, dtype=float)
    places = rng.integers(size, size=10 * size), rng.integers(size - 3, size=10 * size)
    X = scipy.sparse.hstack([signal, scipy.sparse.csr_array((np.ones(10 * size), places), (size, size - 3))]).tocsr()
    y = signal.sum(axis=1) + rng.logistic(size=size) > 0
    warm(tpi, X.dtype)
    seconds, result = timed(lambda: tpi.select(X, y, random_state=seed, progress=False))
    return {
        "seconds": seconds,
        "found": result.accepted,
        "peak_megabytes": peak_megabytes(),
    }


def lazy(library, path, seed=0):
    import polars
    import pyarrow.dataset

    import target_permutation_importances as tpi

    table = polars.scan_parquet(path) if library == "polars" else pyarrow.dataset.dataset(path)
    warm(tpi, np.float32)
    seconds, result = timed(lambda: tpi.select(table, "y", random_state=seed, progress=False))
    return {"seconds": seconds, "found": positions(result.accepted), "peak_megabytes": peak_megabytes()}


def on_dask(path, n_workers, seed=0):
    """The peak is the caller's. Each worker is a process with one thread."""
    import dask.dataframe
    import distributed

    import target_permutation_importances as tpi

    addresses = {"host": "127.0.0.1", "dashboard_address": None, "worker_dashboard_address": "127.0.0.1:0"}
    with (
        distributed.LocalCluster(n_workers=n_workers, threads_per_worker=1, **addresses) as cluster,
        distributed.Client(cluster) as client,
    ):
        table = dask.dataframe.read_parquet(path)
        tpi.select(table.partitions[:n_workers], "y", progress=False)
        seconds, result = timed(lambda: tpi.select(table, "y", random_state=seed, progress=False))
        return {
            "seconds": seconds,
            "found": positions(result.accepted),
            "peak_megabytes": peak_megabytes(),
            "worker_megabytes": max(client.run(peak_megabytes).values()),
            "digest": result.table.to_csv(),
        }


def f_regression(X, y, seed=0):
    from sklearn.feature_selection import f_regression

    return {"seconds": timed(lambda: f_regression(X, y))[0]}


def one_booster(X, y, seed=0):
    import lightgbm

    return {"seconds": timed(lambda: lightgbm.LGBMClassifier(n_jobs=1, verbose=-1, random_state=seed).fit(X, y))[0]}


def one_forest(library, X, y, seed=0, **sizes):
    if library == "ours":
        from target_permutation_importances import Forest
    else:
        from sklearn.ensemble import RandomForestClassifier as Forest
    Forest(n_estimators=1).fit(X, y)
    seconds, forest = timed(lambda: Forest(random_state=seed, **sizes).fit(X, y))
    return {"seconds": seconds, "found": np.argsort(-forest.feature_importances_)[:20].tolist()}


def bankai(X, y, seed=0):
    from bankai_boruta import BankaiBoruta
    from bankai_random_forest import BankaiRandomForestClassifier

    selector = BankaiBoruta(BankaiRandomForestClassifier(extra_trees=True, max_depth=6, n_jobs=1), random_state=seed)
    seconds, _ = timed(lambda: selector.fit(X, y))
    return {"seconds": seconds, "found": np.flatnonzero(selector.support_).tolist()}


def boruta_py(X, y, seed=0, is_classification=True):
    """As its README advises: depth 5, and its own rule for the number of trees."""
    from boruta import BorutaPy
    from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor

    forest = (RandomForestClassifier if is_classification else RandomForestRegressor)(max_depth=5, max_features="sqrt")
    selector = BorutaPy(forest, n_estimators="auto", random_state=seed)
    seconds, _ = timed(lambda: selector.fit(X, y))
    return {
        "seconds": seconds,
        "found": np.flatnonzero(selector.support_).tolist(),
        "tentative": np.flatnonzero(selector.support_weak_).tolist(),
    }


def boruta_shap(library, X, y, seed=0, classification=True, **options):
    import shap  # noqa: F401
    import sklearn.ensemble  # noqa: F401

    if library == "ours":
        from target_permutation_importances import BorutaShap
    else:
        from BorutaShap import BorutaShap
    # Spelled out, because 1.0.17 refuses its own default, "Shap".
    selector, X, y = BorutaShap(importance_measure="shap", classification=classification), named(X), pd.Series(y)
    seconds, _ = timed(lambda: selector.fit(X, y, random_state=seed, **options))
    return {"seconds": seconds, "found": positions(selector.accepted), "tentative": positions(selector.tentative)}


def probatus(X, y, is_classification, booster, sizes, seed=0):
    import lightgbm
    from probatus.feature_elimination import ShapRFECV

    model = (lightgbm.LGBMClassifier if is_classification else lightgbm.LGBMRegressor)(**booster)
    scoring = "neg_log_loss" if is_classification else "neg_mean_squared_error"
    search = ShapRFECV(model, step=0.2, cv=3, scoring=scoring, n_jobs=1, random_state=seed)
    seconds, report = timed(
        lambda: search.fit_compute(named(X), pd.Series(y), check_additivity=False), time.process_time
    )
    best = report.loc[report["val_metric_mean"].idxmax()]
    # Where it skips a size, it gets its next larger list.
    at_size = {size: list(report[report["num_features"] >= size].iloc[-1]["features_set"]) for size in sizes}
    claimed = best["val_metric_mean"] / report["val_metric_mean"].iloc[0]
    return {"seconds": seconds, "at_size": at_size, "chosen": list(best["features_set"]), "claimed": float(claimed)}


def cficv(X, y, seed=0):
    """Its cheapest setting: a ridge model, and its default sampler, in five folds."""
    from hidimstat import CFICV
    from sklearn.linear_model import RidgeCV
    from sklearn.model_selection import KFold

    method = CFICV(RidgeCV(), KFold(5, shuffle=True, random_state=seed), random_state=seed)
    seconds, _ = timed(lambda: method.fit_importance(X, y))
    return {"seconds": seconds, "found": np.flatnonzero(method.fwer_selection(0.05)).tolist()}


def conditional(X, y, n_given, seed=0):
    import target_permutation_importances as tpi

    options = {"given": range(n_given) if n_given else None, "random_state": seed, "progress": False}
    tpi.select(X[:500, :20], y[:500], **options)
    seconds, result = timed(lambda: tpi.select(X, y, **options))
    return {"seconds": seconds, "found": result.accepted, "peak_megabytes": peak_megabytes()}


def ipss(X, y, seed=0):
    """Its default, boosted stumps, at a false discovery rate of 5%."""
    from ipss import ipss

    seconds, result = timed(lambda: ipss(X, y, target_fdr=0.05))
    return {"seconds": seconds, "found": [int(position) for position in result["selected_features"]]}


def mrmr(X, y, is_classification, booster, sizes, seed=0):
    from mrmr import mrmr_classif, mrmr_regression

    rank = mrmr_classif if is_classification else mrmr_regression
    seconds, ranked = timed(
        lambda: rank(named(X), pd.Series(y), K=max(sizes), n_jobs=1, show_progress=False), time.process_time
    )
    return {"seconds": seconds, "at_size": {size: ranked[:size] for size in sizes}}


def compute(X, y, n_estimators, n_jobs=None, bare=False, seed=0):
    """`compute` of whichever release is installed, or the same twelve fits in a plain loop."""
    from sklearn.ensemble import RandomForestClassifier

    import target_permutation_importances as tpi

    X, params = named(X), {"n_estimators": n_estimators}
    options = {} if n_jobs is None else {"n_jobs": n_jobs}

    def plain_loop():
        runs = [(run, y) for run in range(2)] + [(run, np.random.default_rng(run).permutation(y)) for run in range(10)]
        return [
            RandomForestClassifier(**params, random_state=run).fit(X, labels).feature_importances_
            for run, labels in runs
        ]

    tpi.compute(RandomForestClassifier, {"n_estimators": 1}, {}, X, y, **options)  # Also starts the workers.
    if bare:
        return {"seconds": timed(plain_loop)[0]}
    seconds, table = timed(lambda: tpi.compute(RandomForestClassifier, params, {}, X, y, **options))
    return {"seconds": seconds, "digest": table.to_csv()}


def calculator(name, seed=0):
    import target_permutation_importances as tpi

    rng, features = np.random.default_rng(seed), [f"x{position}" for position in range(5000)]
    runs = [pd.DataFrame({"feature": features, "importance": rng.random(5000)}) for _ in range(60)]
    calculate = getattr(tpi, f"compute_permutation_importance_by_{name}")
    calculate([run[:5] for run in runs[:10]], [run[:5] for run in runs[10:]])
    return {"seconds": timed(lambda: calculate(runs[:10], runs[10:]))[0]}


def first_and_second_select(X, y, seed=0):
    import target_permutation_importances as tpi

    first, second = (timed(lambda: tpi.select(X, y, progress=False))[0] for _ in range(2))
    return {"seconds": first - second}


def compatibility_tables():
    """`compute` of whichever release is installed, on cases that both can run."""
    import catboost
    import lightgbm
    import xgboost
    from sklearn import datasets, ensemble, linear_model, multioutput, svm

    import target_permutation_importances as tpi

    quiet = {"allow_writing_files": False}
    models = {
        "classes": [
            (ensemble.RandomForestClassifier, {"n_estimators": 5}),
            (lightgbm.LGBMClassifier, {"n_estimators": 5, "colsample_bytree": 0.7, "verbose": -1}),
            (xgboost.XGBClassifier, {"n_estimators": 5, "subsample": 0.7}),
            (catboost.CatBoostClassifier, {"n_estimators": 5, **quiet}),
            (svm.LinearSVC, {}),
            (linear_model.Lasso, {"alpha": 0.01}),
        ],
        "numbers": [
            (ensemble.RandomForestRegressor, {"n_estimators": 5}),
            (lightgbm.LGBMRegressor, {"n_estimators": 5, "verbose": -1}),
            (xgboost.XGBRegressor, {"n_estimators": 5}),
            (catboost.CatBoostRegressor, {"n_estimators": 5, **quiet}),
        ],
        "outputs": [
            (ensemble.RandomForestClassifier, {"n_estimators": 5}),
            (xgboost.XGBClassifier, {"n_estimators": 5}),
            (multioutput.MultiOutputClassifier, {"estimator": ensemble.RandomForestClassifier(5)}),
            (multioutput.MultiOutputRegressor, {"estimator": lightgbm.LGBMRegressor(n_estimators=5, verbose=-1)}),
        ],
    }
    cancer, wine, diabetes = (
        load(return_X_y=True) for load in (datasets.load_breast_cancer, datasets.load_wine, datasets.load_diabetes)
    )
    labels = datasets.make_multilabel_classification(200, 12, n_classes=3, random_state=0)
    data = {"binary": ("classes", cancer), "multiclass": ("classes", wine), "regression": ("numbers", diabetes)}
    calculators = [
        getattr(tpi, f"compute_permutation_importance_by_{name}")
        for name in ("subtraction", "division", "wasserstein_distance")
    ]
    tables = {}
    for task, (kind, (X, y)) in {**data, "multi-output": ("outputs", labels)}.items():
        for model, params in models[kind]:
            for form in ("array", "frame", "shuffled frame"):
                inputs = (X, y) if form == "array" else (named(X), pd.Series(y) if y.ndim == 1 else y)
                results = tpi.compute(model, params, {}, *inputs, 2, 4, form == "shuffled frame", calculators)
                tables[f"{task}, {model.__name__}, {form}"] = [table.to_dict("list") for table in results]
    return tables


if __name__ == "__main__":
    arrays = {path.stem: np.load(path) for path in Path().glob("*.npy")}
    result = globals()[sys.argv[1]](**arrays, **json.loads(Path("arguments.json").read_text()))
    Path("result.json").write_text(json.dumps(result))
