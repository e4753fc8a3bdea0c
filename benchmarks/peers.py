"""The packages that we are compared with, each installed in an environment of its own."""

import json
import os
import shutil
import subprocess
import sys
import tempfile
import venv
from importlib import metadata
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

ONE_THREAD = dict.fromkeys(
    ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "RAYON_NUM_THREADS", "POLARS_MAX_THREADS"), "1"
)
_FOLDER = Path(__file__).parent / ".peers"
_SHARED_WITH_2_1_0 = ("numpy", "pandas", "scipy", "beartype", "tqdm", "scikit-learn", "lightgbm", "xgboost", "catboost")


def _installs(peer: str) -> list[list[str]]:
    ours = {name: f"{name}=={metadata.version(name)}" for name in _SHARED_WITH_2_1_0}
    basics = [ours[name] for name in ("numpy", "pandas", "scikit-learn")]
    return {
        "bankai": [["bankai-boruta==0.1.0a12", *basics]],
        "boruta_py": [["Boruta==0.4.3", *basics]],
        "probatus": [["probatus==3.1.5", ours["lightgbm"]]],
        "hidimstat": [["hidimstat==0.4.0", "packaging", *basics]],
        "ipss": [["ipss==1.1.13", ours["xgboost"], *basics]],
        "mrmr": [["mrmr-selection==0.2.8", *basics]],
        "borutashap": [
            ["BorutaShap==1.0.17", "scikit-learn==1.3.*", "numpy<1.26", "scipy<1.12", "shap<0.45", "pandas<2.2"]
        ],
        # On our library versions, whatever it asks for, so that only its own code differs.
        "release_2_1_0": [
            [*ours.values(), "typing_extensions"],
            ["--no-deps", "target-permutation-importances==2.1.0"],
        ],
    }[peer]


def python_of(peer: str | None) -> str:
    """A peer's interpreter, set up on first use; ours for `None`."""
    if peer is None:
        return sys.executable
    folder, installs = _FOLDER / peer, _installs(peer)
    python, stamp = folder / ("Scripts" if os.name == "nt" else "bin") / "python", folder / "installed.json"
    if not stamp.exists() or json.loads(stamp.read_text()) != installs:
        venv.create(folder, with_pip=True, symlinks=os.name != "nt")
        for arguments in installs:
            subprocess.run([python, "-m", "pip", "install", "--quiet", *arguments], check=True)
        stamp.write_text(json.dumps(installs))
    return str(python)


def call(
    peer: str | None,
    job: str,
    *,
    environment: dict[str, str] | None = None,
    timeout: float | None = None,
    **arguments: Any,
) -> Any:
    """Run a function of `jobs.py` in a new process with one thread, in a peer's environment or in ours.

    Frames travel as plain arrays, since the environments have different versions of pandas.
    """
    with tempfile.TemporaryDirectory() as folder:
        plain = {}
        for name, value in arguments.items():
            if isinstance(value, pd.DataFrame | pd.Series | np.ndarray):
                np.save(Path(folder, f"{name}.npy"), np.asarray(value))
            else:
                plain[name] = value
        Path(folder, "arguments.json").write_text(json.dumps(plain))
        # Run from the temporary folder and without PYTHONPATH, so that a peer cannot import our package.
        command = [python_of(peer), Path(__file__).with_name("jobs.py"), job]
        variables = os.environ | ONE_THREAD | {"PYTHONPATH": ""} | (environment or {})
        done = subprocess.run(command, cwd=folder, env=variables, capture_output=True, text=True, timeout=timeout)
        if done.returncode:
            raise RuntimeError(f"{job} failed for {peer or 'this package'}:\n{done.stderr[-3000:]}")
        return json.loads(Path(folder, "result.json").read_text())


def rscript() -> str:
    """R with susieR, from conda-forge, set up on first use."""
    folder = _FOLDER / "susieR"
    if not (folder / "bin" / "Rscript").exists():
        if shutil.which("micromamba") is None:
            raise SystemExit("susieR is installed with micromamba, which is not on the PATH.")
        subprocess.run(
            ["micromamba", "create", "-qy", "-p", folder, "-c", "conda-forge", "r-susier=0.14.2"], check=True
        )
    return str(folder / "bin" / "Rscript")


def susie(data: list[tuple[pd.DataFrame, np.ndarray]]) -> list[tuple[list[list[Any]], float]]:
    """For each table and its target: the credible sets, and the seconds that they took."""
    with tempfile.TemporaryDirectory() as folder:
        for number, (X, y) in enumerate(data):
            X.to_csv(Path(folder, f"X{number}.csv"), header=False, index=False)
            np.savetxt(Path(folder, f"y{number}.csv"), y)
        command = [rscript(), Path(__file__).with_name("susie.R")]
        subprocess.run(command, cwd=folder, env=os.environ | ONE_THREAD, capture_output=True, check=True)
        answers = [Path(folder, f"sets{number}.txt").read_text().splitlines() for number in range(len(data))]
    return [
        ([[X.columns[int(place) - 1] for place in line.split()] for line in sets], float(seconds))
        for (X, _), (seconds, *sets) in zip(data, answers, strict=True)
    ]
