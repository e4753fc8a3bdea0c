import io

import matplotlib
import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot
from matplotlib.colors import to_hex

import target_permutation_importances as tpi
from target_permutation_importances._results.plots import COLOURS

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


@pytest.mark.parametrize("method", [tpi.select, tpi.boruta])
def test_bars_show_scores_in_the_colours_of_their_decisions(table_data, method):
    selection = method(*table_data, progress=False)
    ax, table = selection.plot(top=10), selection.table[:10]
    ax.figure.savefig(io.BytesIO(), format="png")  # Fails if a name is read as mathtext.
    assert texts(ax.get_yticklabels())[:2] == NAMES[:2]
    assert [bar.get_width() for bar in ax.patches] == list(table["score"])
    assert [to_hex(bar.get_facecolor()) for bar in ax.patches] == [COLOURS[name] for name in table["decision"]]
    assert set(texts(ax.get_legend().get_texts())) == {*table["decision"], "threshold to accept"}


@pytest.mark.parametrize("seed", range(5))
def test_exactly_the_accepted_columns_pass_their_threshold(table_data, seed):
    selection = tpi.select(*table_data, random_state=seed, progress=False)
    thresholds = [segment[0, 0] for segment in selection.plot().collections[-1].get_segments()]
    assert list(selection.table["score"] > thresholds) == list(selection.table["decision"] == "accepted")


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
