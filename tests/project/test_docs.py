"""The README, the manual and the examples run as they are written."""

import re
from pathlib import Path

import nbclient
import nbformat
import pytest
from matplotlib import pyplot

ROOT = Path(__file__).parents[2]


def snippets(page):
    return re.findall(r"```python\n(.*?)```", page.read_text(encoding="utf-8"), re.DOTALL)


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    """Run code as a script would be run, in an empty folder, and return what it printed."""
    monkeypatch.chdir(tmp_path)

    def run(code):
        exec(compile(code, "<example>", "exec"), {"__name__": "__main__"})
        pyplot.close("all")
        return capsys.readouterr().out

    return run


def words_and_numbers(text):
    """The last digits of a number may differ between processors."""
    parts = re.split(r"(-?\d+\.\d+(?:e-\d+)?)", text)
    return [part.split() for part in parts[::2]], [float(part) for part in parts[1::2]]


@pytest.mark.parametrize(
    "page", sorted(filter(snippets, [ROOT / "README.md", *ROOT.glob("docs/*.md")])), ids=lambda page: page.name
)
def test_a_page_runs_and_shows_its_real_output(page, run):
    words, numbers = words_and_numbers(run("\n".join(snippets(page))))
    shown = re.findall(r"```text\n(.*?)```", page.read_text(encoding="utf-8"), re.DOTALL)
    if shown:
        shown_words, shown_numbers = words_and_numbers("".join(shown))
        assert words == shown_words
        assert numbers == pytest.approx(shown_numbers, rel=0.02, abs=0.005)


@pytest.mark.parametrize(
    ("name", "expected"),
    [("demo", "(?s)Rejected: .*patient id.*keep the score.*n_features"), ("generic_compute_adapter", "bmi")],
)
def test_the_example_scripts(name, expected, run):
    assert re.search(expected, run((ROOT / "examples" / f"{name}.py").read_text(encoding="utf-8")))


def test_the_notebook(tmp_path, monkeypatch):
    monkeypatch.delenv("MPLBACKEND")
    notebook = nbformat.read(ROOT / "examples" / "feature_selection.ipynb", as_version=4)
    nbclient.execute(notebook, cwd=tmp_path)
    outputs = [output.get("data", {}) for cell in notebook.cells for output in cell.get("outputs", ())]
    assert sum("image/png" in output for output in outputs) == 3
