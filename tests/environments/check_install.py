"""Install a wheel or a git URL in a fresh environment, and run the README's example outside the checkout.

Usage: python tests/environments/check_install.py dist/*.whl
"""

import re
import subprocess
import sys
import tempfile
import venv
from pathlib import Path

REQUIRED_ONLY = """
import importlib.resources, importlib.util
import numpy as np
import target_permutation_importances as tpi

assert importlib.util.find_spec("sklearn") is None
assert importlib.resources.files(tpi).joinpath("py.typed").is_file()
X = np.random.default_rng(1).normal(size=(99, 2))
assert tpi.select(X, X[:, 1], progress=False).accepted == [1]
assert tpi.compute(tpi.Forest, {}, {}, X, X[:, 1], progress=False)["importance"].idxmax() == 1
"""


def main(source):
    readme = (Path(__file__).parents[2] / "README.md").read_text(encoding="utf-8")
    example, expected = re.search(r"```python\n(.*?)```\s*```text\n(.*?)```", readme, re.DOTALL).groups()
    source = str(Path(source).resolve()) if Path(source).exists() else source
    with tempfile.TemporaryDirectory() as folder:
        venv.create(Path(folder, "env"), with_pip=True)

        def python(*arguments):
            command = [Path(folder, "env", "bin", "python"), *arguments]
            return subprocess.run(command, cwd=folder, check=True, stdout=subprocess.PIPE, text=True).stdout

        python("-m", "pip", "install", "--quiet", source)
        python("-c", REQUIRED_ONLY)
        printed = python("-c", example)
    if printed.splitlines()[0] != expected.splitlines()[0]:
        raise SystemExit(f"The README's example printed:\n{printed}")
    print(f"{Path(source).name} installs, and runs the README's example")


if __name__ == "__main__":
    main(sys.argv[1])
