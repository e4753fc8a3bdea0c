"""The shape of the package: what it imports, and what it needs."""

import ast
import graphlib
import importlib
import re
import shutil
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest

import target_permutation_importances as tpi

PACKAGE = Path(tpi.__file__).parent
OPTIONAL = ["sklearn", "lightgbm", "xgboost", "catboost", "shap", "matplotlib", "polars", "dask", "distributed"]
# From the bottom up. docs/architecture.md describes them.
LAYERS = [
    {"_utils"},
    {"_stats"},
    {"_data"},
    {"_models", "_forest", "_execution"},
    {"_evidence"},
    {"_results"},
    {"_methods"},
    {"_adapters"},
]


def run_python(code, without=(), **options):
    preamble = f"import sys\nsys.modules.update(dict.fromkeys({list(without)}))\n"
    done = subprocess.run(
        [sys.executable, "-c", preamble + textwrap.dedent(code)], capture_output=True, text=True, **options
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


def imports_by_module():
    """Each module's imports from the package, also those inside functions."""
    modules = {".".join(path.relative_to(PACKAGE).with_suffix("").parts): path for path in PACKAGE.rglob("*.py")}
    graph = {module: set() for module in modules}
    for module, path in modules.items():
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if isinstance(node, ast.ImportFrom) and node.level:
                source = module.split(".")[: -node.level] + ([node.module] if node.module else [])
                named = {".".join([*source, alias.name]) for alias in node.names}
                graph[module] |= {".".join(source), *named} & set(modules)
    return graph


def test_a_folder_imports_only_from_itself_and_the_layers_below():
    height = {folder: level for level, folders in enumerate(LAYERS) for folder in folders}
    for module, imported in imports_by_module().items():
        own = module.partition(".")[0]
        for other in {name.partition(".")[0] for name in imported} - {own}:
            if own in height and other != "typing":  # The public types are part of the signatures.
                assert height[other] < height[own], f"{module} imports {other}"


def test_there_is_no_import_circle():
    graph = imports_by_module()
    assert set(graphlib.TopologicalSorter(graph).static_order()) == set(graph)


def test_importing_loads_nothing_slow():
    loaded = run_python("import target_permutation_importances; print(*sys.modules)").split()
    assert {*OPTIONAL, "numba", "scipy.stats"}.isdisjoint(loaded)


@pytest.mark.parametrize(
    ("module", "names"),
    [
        ("functional", "compute generic_compute compute_permutation_importance_by_wasserstein_distance"),
        ("sklearn_wrapper", "TargetPermutationImportancesWrapper"),
        (
            "typing",
            "XType YType PositiveInt XBuilderType YBuilderType ModelBuilderType ModelFitterType "
            "ModelImportanceGetter ModelFitParamsBuilderType PermutationImportanceCalculatorType",
        ),
    ],
)
def test_the_import_paths_of_release_2_1_0(module, names):
    assert set(names.split()) <= set(vars(importlib.import_module(f"{tpi.__name__}.{module}")))


def test_without_the_optional_libraries():
    code = """
        import numpy as np, pandas as pd
        from target_permutation_importances import *

        class Predicts:
            def fit(self, X, y): raise SystemExit("a fit came before the error")
            def predict(self, X): ...

        X = pd.DataFrame(np.random.default_rng(1).normal(size=(99, 2)))
        selection, table = select(X, X[1], progress=False), compute(Forest, {}, {}, X, X[1], progress=False)
        wrapper = TargetPermutationImportancesWrapper(Forest, {}, progress=False).fit(X, X[1])
        assert selection.accepted == [table["importance"].idxmax()] == [wrapper.feature_importances_.argmax()] == [1]
        for call in (
            lambda: select(X, X[1], Predicts(), importance="shap"),
            lambda: BorutaShap(Predicts()).fit(X, X[1]),
            lambda: BorutaShap().fit(X, X[1]),
            ShadowSelector,
            load_data,
            selection.plot,
            lambda: plot_importances(table),
        ):
            try:
                call()
            except ImportError as error:
                print(str(error).split("pip install ")[1])
    """
    assert run_python(code, OPTIONAL).split() == ["shap"] * 2 + ["scikit-learn"] * 3 + ["matplotlib"] * 2


def test_kernels_work_where_no_cache_can_be_written(tmp_path):
    copy = shutil.copytree(PACKAGE, tmp_path / PACKAGE.name, ignore=shutil.ignore_patterns("__pycache__"))
    for blocked in (copy / "_data" / "__pycache__", tmp_path / "home"):
        blocked.touch()  # A file in a folder's place stops even root.
    code = """
        import numpy as np
        from target_permutation_importances._data import binning
        print(binning.__file__, binning.find_cuts(np.array([[0.0, 1.0]]))[0][0, 0])
    """
    printed = run_python(code, cwd=tmp_path, env={"HOME": str(tmp_path / "home")})
    assert printed.split() == [str(copy / "_data" / "binning.py"), "1.0"]
    assert not list(tmp_path.rglob("*.nbi"))


def test_no_test_module_imports_another():
    for path in Path(__file__).parents[1].rglob("*.py"):
        assert not re.search(r"^from \S*\btest_\w+ import", path.read_text(encoding="utf-8"), re.MULTILINE), path
