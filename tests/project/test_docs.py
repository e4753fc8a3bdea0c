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


@pytest.mark.parametrize("page", sorted(filter(snippets, ROOT.glob("docs/*.md"))), ids=lambda page: page.name)
def test_the_manual(page, run):
    run("\n".join(snippets(page)))


def test_the_readme_shows_real_output(run):
    readme = ROOT / "README.md"
    shown = re.search(r"```text\n(.*?)```", readme.read_text(encoding="utf-8"), re.DOTALL)[1]
    assert run("\n".join(snippets(readme))).startswith(shown)


@pytest.mark.parametrize(("name", "expected"), [("demo", "Rejected: .*patient id"), ("generic_compute_adapter", "bmi")])
def test_the_example_scripts(name, expected, run):
    assert re.search(expected, run((ROOT / "examples" / f"{name}.py").read_text(encoding="utf-8")))


def test_the_notebook(tmp_path, monkeypatch):
    monkeypatch.delenv("MPLBACKEND")
    notebook = nbformat.read(ROOT / "examples" / "feature_selection.ipynb", as_version=4)
    nbclient.execute(notebook, cwd=tmp_path)
    outputs = [output.get("data", {}) for cell in notebook.cells for output in cell.get("outputs", ())]
    assert sum("image/png" in output for output in outputs) == 2
