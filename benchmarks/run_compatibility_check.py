"""Run the two packages whose interfaces we keep beside this one, and compare the answers."""

import numpy as np
import pandas as pd

from . import common, peers

_SEEDS = range(5)


def compare_with_2_1_0() -> pd.DataFrame:
    ours, theirs = (peers.call(peer, "compatibility_tables") for peer in (None, "release_2_1_0"))
    rows = []
    for case, tables in theirs.items():
        for expected, got in zip(map(pd.DataFrame, tables), map(pd.DataFrame, ours[case]), strict=True):
            pd.testing.assert_series_equal(got["feature"], expected["feature"])
            pd.testing.assert_index_equal(got.columns, expected.columns)
            numbers = expected.iloc[:, 1:].to_numpy()
            difference = np.abs(got.iloc[:, 1:].to_numpy() - numbers).max() / np.abs(numbers).max()
            rows.append({"Model": case.split(", ")[1], "difference": difference})
    table = pd.DataFrame(rows).groupby("Model", sort=False)["difference"].agg(["size", "max"])
    if (table["max"] > 1e-6).any():  # 2.1.0 averages XGBoost's importances in float32.
        raise SystemExit(f"The numbers differ from those of 2.1.0:\n{table}")
    table["max"] = table["max"].map("{:.0e}".format)
    return table.set_axis(["Tables", "Largest difference, relative to the largest value"], axis=1).reset_index()


def compare_with_boruta_shap(X: pd.DataFrame, y: pd.Series) -> pd.DataFrame:
    table = pd.DataFrame({"Feature": X.columns})
    for mode in ("test", "train"):
        for library, peer in (("1.0.17", "borutashap"), ("ours", None)):
            options = {"library": library, "X": X, "y": y, "classification": False, "train_or_test": mode}
            results = [peers.call(peer, "boruta_shap", seed=seed, **options) for seed in _SEEDS]
            table[f"{library}, {mode}"] = [
                "".join("A" if j in run["found"] else "t" if j in run["tentative"] else "-" for run in results)
                for j in range(X.shape[1])
            ]
    return table


def main() -> None:
    options = common.parser(__doc__, reads_data=True).parse_args()
    sections = {"compute against release 2.1.0": compare_with_2_1_0()}
    if not options.quick:
        common.check_data(options.data, ["ozone"])
        title = "BorutaShap on ozone, a letter per seed (A accepted, t tentative, - rejected)"
        sections[title] = compare_with_boruta_shap(*common.load(options.data, "ozone"))
    path = common.output_folder(options) / "compatibility.md"
    common.write_report(path, sections, ["scikit-learn", "lightgbm", "xgboost", "catboost"])


if __name__ == "__main__":
    main()
