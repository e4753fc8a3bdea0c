import io

import matplotlib
import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot
from matplotlib.colors import to_hex

import target_permutation_importances as tpi
from target_permutation_importances._results.plots import COLOURS

from ..helpers import LeastSquaresWithCoefficients

NAMES = ["$x^$ and $y", "_hidden", "a very long name " * 8 + "end", *(f"x{number}" for number in range(9))]


@pytest.fixture
def table_data(rng):
    X = pd.DataFrame(rng.normal(size=(200, 12)), columns=NAMES)
    settings = dict(matplotlib.rcParams)
    yield X, X.iloc[:, :6] @ [1.5, 1, 0.4, 0.3, 0.25, 0.2] + rng.normal(size=200)
    pyplot.close("all")
    assert dict(matplotlib.rcParams) == settings


def texts(labels):
    return [label.get_text() for label in labels]


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize(
    ("method", "model"), [(tpi.select, None), (tpi.select, tpi.Forest(n_estimators=20)), (tpi.boruta, None)]
)
def test_exactly_the_accepted_columns_reach_the_one_line(table_data, method, model, seed):
    selection = method(*table_data, model, random_state=seed, progress=False)
    ax = selection.plot()
    colours = [to_hex(bar.get_facecolor()) for bar in ax.patches]
    assert colours == [COLOURS[name] for name in selection.table["decision"]]
    assert [bar.get_width() >= 1 for bar in ax.patches] == [colour == COLOURS["accepted"] for colour in colours]
    assert [list(line.get_xdata()) for line in ax.lines] == [[1, 1]]
    # The scores and thresholds themselves agree with the decisions, and not only as they are drawn.
    findings = selection._findings
    scores = findings.scores if findings.decisive_scores is None else findings.decisive_scores
    assert list(scores >= findings.thresholds) == list(findings.decisions == 0)


def test_on_wide_data_both_sides_of_the_boundary_are_shown(rng):
    X = pd.DataFrame(rng.normal(size=(45, 200)) + np.outer(np.arange(45) % 2, np.arange(200) < 80) * 3)
    selection = tpi.select(X.rename(columns={0: NAMES[0]}), np.arange(45) % 2, fdr=0, progress=False)
    ax = selection.plot(top=None)
    ax.figure.savefig(io.BytesIO(), format="png", dpi=10)  # Fails if a name is read as mathtext.
    ax = selection.plot()
    assert len(ax.patches) == 30
    assert texts(ax.get_legend().get_texts()).count("rejected") == 1
    assert [label for label in texts(ax.get_yticklabels()) if "..." in label] == [
        "... 60 more accepted",
        "... 110 more rejected",
    ]
    for text in (repr(selection), selection._repr_html_()):
        assert all(str(label) in text for label in selection.table["feature"][[0, 79, 80]])
        assert "115 more rejected" in text


def test_the_curve_marks_the_choice_and_all_columns(table_data):
    result = tpi.shortlist(*table_data, LeastSquaresWithCoefficients(), cv=2, progress=False)
    ax, curve = result.plot(), result.curve
    assert list(ax.lines[0].get_ydata()) == list(curve["score"])
    assert ax.lines[1].get_ydata()[0] == curve["score"].iloc[-1]
    assert ax.collections[-1].get_offsets()[0, 0] == len(result.features)


def test_plot_importances(table_data):
    table = tpi.compute(tpi.Forest, {}, {}, *table_data, 1, 3, progress=False)
    _, given = pyplot.subplots()
    assert tpi.plot_importances(table, top=2, ax=given) is given
    given.figure.savefig(io.BytesIO(), format="png")
    best = table.nlargest(2, "importance")
    assert [bar.get_width() for bar in given.patches] == [
        *best["mean_actual_importance"],
        *best["mean_random_importance"],
    ]
    with pytest.raises(ValueError, match="calculator's table"):
        tpi.plot_importances([table])


@pytest.mark.filterwarnings("error")
def test_box_plots(table_data):
    selector = tpi.BorutaShap(tpi.Forest(), "gini", classification=False).fit(*table_data, verbose=False)
    ax = selector.plot()
    ax.figure.savefig(io.BytesIO(), format="png")
    colours = dict(zip(texts(ax.get_xticklabels()), (to_hex(box.get_facecolor()) for box in ax.patches), strict=True))
    assert colours[NAMES[0]] == COLOURS["accepted"]
    assert colours[selector.rejected[-1]] == COLOURS["rejected"]
    assert colours["Max_Shadow"] == COLOURS["shadow"]
    assert ax.get_yscale() == "log"
    assert min(np.min(line.get_ydata(), initial=1) for line in ax.lines) > 0
    assert len(selector.plot(which_features="accepted", y_scale="linear").patches) == len(selector.accepted) + 4


def test_a_change_of_scale_is_marked():
    X = np.random.default_rng(0).normal(size=(200, 41))
    for n_columns, is_marked in ((4, False), (40, True)):
        ax = tpi.shortlist(X[:, :n_columns], X[:, 0] + X[:, 40], LeastSquaresWithCoefficients(), progress=False).plot()
        assert ("logarithmic scale" in [text.get_text() for text in ax.get_legend().get_texts()]) == is_marked
