"""The README, the manual and the examples run as they are written."""

import re
import subprocess
import sys
from pathlib import Path

import nbclient
import nbformat
import pytest

ROOT = Path(__file__).parents[1]


def snippets(page):
    return re.findall(r"```python\n(.*?)```", page.read_text(encoding="utf-8"), re.DOTALL)


def run(script, folder):
    done = subprocess.run([sys.executable, script], cwd=folder, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


def run_page(page, folder):
    script = folder / "page.py"
    script.write_text("\n".join(snippets(page)), encoding="utf-8")
    return run(script, folder)


@pytest.mark.parametrize("page", sorted(filter(snippets, ROOT.glob("docs/*.md"))), ids=lambda page: page.name)
def test_the_manual(page, tmp_path):
    run_page(page, tmp_path)


def test_the_readme_shows_real_output(tmp_path):
    readme = ROOT / "README.md"
    shown = re.search(r"```text\n(.*?)```", readme.read_text(encoding="utf-8"), re.DOTALL)[1]
    assert run_page(readme, tmp_path).startswith(shown)


@pytest.mark.parametrize(("name", "expected"), [("demo", "Rejected: .*patient id"), ("generic_compute_adapter", "bmi")])
def test_the_example_scripts(name, expected, tmp_path):
    assert re.search(expected, run(ROOT / "examples" / f"{name}.py", tmp_path))


def test_the_notebook(tmp_path, monkeypatch):
    monkeypatch.delenv("MPLBACKEND")
    notebook = nbformat.read(ROOT / "examples" / "feature_selection.ipynb", as_version=4)
    nbclient.execute(notebook, cwd=tmp_path)
    outputs = [output.get("data", {}) for cell in notebook.cells for output in cell.get("outputs", ())]
    assert sum("image/png" in output for output in outputs) == 2
