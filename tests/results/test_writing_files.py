"""Files are written as writing to their path would do, and open after other tools have touched them."""

import json
import os
import stat
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest

import target_permutation_importances as tpi

from ..released.calls import STORED


@pytest.fixture(scope="module")
def selection():
    X = np.random.default_rng(0).normal(size=(100, 3))
    return tpi.select(pd.DataFrame(X[:, :2], columns=["z", "a"]), X[:, 0] + X[:, 2], progress=False)


@pytest.mark.parametrize("method", ["save", "report"])
def test_a_mode_a_link_and_a_pipe_stay(selection, method, tmp_path):
    write, private, link, pipe = getattr(selection, method), tmp_path / "private", tmp_path / "link", tmp_path / "pipe"
    private.touch(0o600)
    link.symlink_to(private)
    write(link)
    assert link.is_symlink()
    assert stat.S_IMODE(private.stat().st_mode) == 0o600

    os.mkfifo(pipe)
    with ThreadPoolExecutor() as pool:
        received = pool.submit(pipe.read_bytes)
        write(pipe)
        assert len(received.result()) == private.stat().st_size > 0
    assert pipe.is_fifo()


@pytest.mark.parametrize("is_of_3_1_0", [False, True])
def test_a_file_opens_after_a_formatter_has_sorted_its_keys(selection, is_of_3_1_0, tmp_path):
    selection.save(tmp_path / "new.json")
    path = STORED / "selection-1.json" if is_of_3_1_0 else tmp_path / "new.json"
    (tmp_path / "sorted.json").write_text(json.dumps(json.loads(path.read_text()), sort_keys=True, indent=4))
    pd.testing.assert_frame_equal(tpi.load(tmp_path / "sorted.json").table, tpi.load(path).table)


def test_an_empty_index_in_the_compile_cache_is_compiled_again(tmp_path):
    kernel = "from target_permutation_importances._utils.jit import kernel\n@kernel\ndef twice(x):\n    return 2 * x\n"
    (tmp_path / "doubling.py").write_text(f"{kernel}print(twice(21))\n")
    environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / "cache")}
    for _ in range(2):
        assert subprocess.check_output([sys.executable, tmp_path / "doubling.py"], env=environment) == b"42\n"
        (index,) = tmp_path.rglob("*.nbi")
        index.write_bytes(b"")
