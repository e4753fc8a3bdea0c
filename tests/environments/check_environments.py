"""Build environments like Kaggle's, like Colab's and at the declared lower bounds, and run a short suite in each.

Usage: python tests/environments/check_environments.py dist/*.whl [kaggle] [colab] [lowest]

It needs python3.11 and python3.12 on the PATH, or their paths in PYTHON311 and PYTHON312.
"""

import os
import shutil
import subprocess
import sys
import tempfile
import tomllib
from pathlib import Path

HERE = Path(__file__).parent
# The releases that decide the matter, and some of their neighbours in those images.
HOSTED = {
    "kaggle": (
        "3.11",
        "numpy==1.26.4 pandas==2.2.* scikit-learn==1.2.2 numba==0.60.* shap==0.44.1 matplotlib==3.7.2 "
        "lightgbm==4.5.0 polars==1.25.* pyarrow==19.* narwhals==1.48.* dask[distributed]==2024.12.*",
    ),
    "colab": (
        "3.12",
        "numpy==2.0.2 pandas==2.2.* scikit-learn==1.6.1 numba==0.60.* shap==0.48.* matplotlib==3.10.* "
        "lightgbm==4.6.0 polars==1.25.* pyarrow==18.* dask[distributed]==2025.5.*",
    ),
}


def lowest_requirements():
    project = tomllib.loads((HERE.parents[1] / "pyproject.toml").read_text(encoding="utf-8"))["project"]
    declared = project["dependencies"] + project["optional-dependencies"]["all"]
    return [requirement.replace(">=", "==") for requirement in declared] + ["polars==1.25.*", "pyarrow==17.*"]


def check(name, wheel):
    version, requirements = HOSTED.get(name) or ("3.11", " ".join(lowest_requirements()))
    interpreter = os.environ.get(f"PYTHON{version.replace('.', '')}", f"python{version}")
    with tempfile.TemporaryDirectory() as folder:
        for_pyenv = os.environ | {"PYENV_VERSION": version}
        subprocess.run([interpreter, "-m", "venv", Path(folder, "env")], env=for_pyenv, check=True)

        def python(*arguments, **options):
            command = [Path(folder, "env", "bin", "python"), "-m", *arguments]
            environment = {key: value for key, value in os.environ.items() if key != "PYTHONPATH"}
            return subprocess.run(command, cwd=folder, env=environment, check=True, text=True, **options).stdout

        def installed():
            return set(python("pip", "list", "--format=freeze", stdout=subprocess.PIPE).splitlines())

        python("pip", "install", "--quiet", "--no-compile", "pytest", *requirements.split())
        before = installed()
        python("pip", "install", "--quiet", f"{wheel}[all]")
        if changed := before - installed():
            raise SystemExit(f"{name}: installing the wheel changed {sorted(changed)}")
        shutil.copy(HERE / "test_short_suite.py", folder)
        python("pytest", "--quiet", "--tb=short", "--disable-warnings", "test_short_suite.py")
    print(f"{name}: the wheel changed no installed package, and the suite passed")


if __name__ == "__main__":
    for environment in sys.argv[2:] or [*HOSTED, "lowest"]:
        check(environment, Path(sys.argv[1]).resolve())
