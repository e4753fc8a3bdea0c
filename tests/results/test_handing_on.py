"""Nothing that is stored or shown describes fewer than five rows, and `check` cannot be fooled."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from matplotlib import pyplot

import target_permutation_importances as tpi


def select(X, y, **options):
    return tpi.select(X, y, progress=False, **options)


def numbers_in(state):
    if isinstance(state, dict | list | tuple):
        members = state.values() if isinstance(state, dict) else state
        return np.concatenate([[], *map(numbers_in, members)])
    return np.ravel(state) if np.asarray(state).dtype.kind == "f" else np.empty(0)


@given(seed=st.integers(0, 10_000), n_rows=st.sampled_from([30, 80, 400]), is_lazy=st.booleans())
def test_no_bin_cell_level_or_edge_is_that_of_a_few_rows(seed, n_rows, is_lazy):
    rng = np.random.default_rng(seed)
    signal, first, second = rng.normal(size=(3, n_rows))
    X = pd.DataFrame(
        {
            "salary": 50_000.123 + 9000 * signal,
            "band": np.where(signal > 0, 61_000.5, 32_000.5),
            "boss": np.where(signal > 0, "north", "south"),
            "first": first,
            "second": second,
        }
    )
    X.loc[0, "band"], X.loc[[1, 2], "boss"], X.loc[3, ["salary", "first"]] = 987_654.5, "Ada Quill", np.nan
    y = signal + 2 * first * second + 0.1 * rng.normal(size=n_rows)
    selection = select(pl.from_pandas(X).lazy() if is_lazy else X, y)
    state = selection.__getstate__()["effects"]
    for effect in [*state["of_columns"], *state["of_pairs"]]:
        rows = effect["sizes"][0]
        assert rows.sum() == n_rows
        assert rows[rows > 0].min() >= 5
    private = np.r_[y, X["salary"], X["first"], X["second"], 987_654.5]
    assert not np.isin(numbers_in(state), private).any()
    assert b"Quill" not in pickle.dumps(selection)
    assert (selection.check(X)["psi"] < 1e-12).all()


def test_the_report_and_the_file_name_no_rare_level_or_class(rng, tmp_path):
    x = rng.integers(3, size=300)
    X, y = pd.DataFrame({"team": np.array(["a", "b", "c"], object)[x]}), np.array(["p", "q", "r"], object)[x]
    X.loc[[0, 1], "team"], y[[5, 6]] = "Ada Quill", "Quill's disease"
    selection = select(X, y)
    selection.save(tmp_path / "saved"), selection.report(tmp_path / "report")
    assert all("Quill" not in path.read_text(encoding="utf-8") for path in tmp_path.iterdir())
    assert sum(label.endswith(" or (other)") for label in set(selection.effects["bin"])) == 1


@pytest.mark.parametrize("share", [0.01, 0.03, 0.04])
@pytest.mark.parametrize(("n_rows", "dtype"), [(3000, "int64"), (3000, "Int64"), (120_000, "float32")])
def test_common_values_far_from_the_rest_have_bins_of_their_own(rng, share, n_rows, dtype):
    codes = rng.choice([-9, -8, 9999, 0], n_rows, p=[share, share, share, 1 - 3 * share])
    score = np.where(codes == 0, rng.integers(300, 851, n_rows), codes)
    y = rng.random(n_rows) < np.select([codes == -9, codes != 0], [0.38, 0.02], (900 - score) / 2000)
    effects = select(pd.DataFrame({"score": score}, dtype=dtype), y).effects.set_index("bin")
    for code in (-9, -8, 9999):
        assert effects.loc[str(code), ["rows", "mean"]].tolist() == pytest.approx(
            [np.sum(codes == code), y[codes == code].mean()]
        )
    assert len(effects) >= 12


@pytest.fixture
def table(rng):
    X = pd.DataFrame({"x": rng.integers(20, size=2000) / 10, "code": rng.choice(["001", "002", "010"], 2000)})
    return X, (X["x"] + (X["code"] == "002") + rng.normal(size=2000)).to_numpy()


def test_other_labels_for_the_classes_are_refused(table):
    X, y = table
    for classes in (1 * (y > 1), np.digitize(y, [0.5, 2])):
        with pytest.raises(ValueError, match="same labels"):
            select(X, classes).check(X, classes + 1)


def test_the_same_classes_in_another_dtype_or_spelling_hold(table):
    X, y = table
    flags, words = y > 1, np.where(y > 1, "Yes", "No")
    for before, after in [(flags, 1.0 * flags), (1 * flags, flags.astype(str)), (words, np.char.upper(words))]:
        selection = select(X, before)
        pd.testing.assert_frame_equal(selection.check(X, after), selection.check(X, before))


def test_ordered_classes_keep_their_order(table):
    X, y = table
    grades = pd.cut(y, [-9, 0.5, 2, 9], labels=["low", "middle", "high"])
    selection = select(X, grades, task="regression")
    for later in (grades.astype(str), grades.reorder_categories(["high", "middle", "low"])):
        pd.testing.assert_frame_equal(selection.check(X, later), selection.check(X, grades))


def test_outputs_are_matched_by_name(table):
    X, y = table
    outputs = pd.DataFrame({"gain": y, "loss": -y[::-1] - 2 * X["x"]})
    selection = select(X, outputs)
    pd.testing.assert_frame_equal(selection.check(X, outputs[["loss", "gain"]]), selection.check(X, outputs))
    with pytest.raises(ValueError, match="'gain', 'loss'"):
        selection.check(X, outputs.set_axis(["loss", "other"], axis=1))


def test_a_change_of_dtype_is_no_drift(table):
    X, y = table
    forms = [X, X.astype({"x": "float32", "code": int}), X.astype({"x": "category", "code": float}), X.astype(str)]
    for before in forms[:2]:
        selection = select(before, y)
        assert [selection.check(later)["psi"].tolist() for later in forms] == [[0, 0]] * 4


@pytest.mark.parametrize("start", [pd.Timedelta(days=100), pd.Timestamp("2020-03-01", tz="Asia/Tokyo")])
def test_effects_are_in_the_targets_own_units(table, start, tmp_path):
    X, y = table
    target = pd.Series(start + pd.to_timedelta(y, "D"))
    selection = select(X, target)
    means = selection.effects.query("feature == 'code'").set_index("bin")["mean"]
    assert (means - target.groupby(X["code"]).mean()).abs().max() < pd.Timedelta(seconds=1)
    selection.report(tmp_path / "report.html")
    with pytest.raises(ValueError, match="Convert it first"):
        selection.check(X, y)


def test_the_printout_says_which_class_is_up(table):
    X, y = table
    assert "up means more of class 'sick'" in repr(select(X, np.where(y > 1, "sick", "healthy")))


def test_a_nearly_empty_bin_stretches_only_its_own_panel(table):
    X, y = table
    is_rare = X.index < 6
    figure = select(X.assign(rare=is_rare), y + 60.5 * is_rare).plot_effects()
    tops = {ax.get_title(): ax.get_ylim()[1] for ax in figure.axes}
    pyplot.close(figure)
    assert tops["rare"] > 60 > 10 > tops["x"]
