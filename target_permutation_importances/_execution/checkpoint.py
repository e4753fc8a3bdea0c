"""Finished runs on disk: `<folder>/tpi-v1-<job>/<run>.npz`, one NumPy archive each, without pickle."""

import os
import tempfile
import zipfile
from pathlib import Path
from typing import Any

import numpy as np

from .._utils.arrays import Array
from .._utils.atomic import replacing
from .fingerprint import fingerprint

FORMAT_VERSION = 1
_CONTENTS = "contents"  # The names of the other arrays: no checksum guards a zip file's own list.


class Checkpoint:
    """The runs of one job. Another job has another identity, and so another subfolder."""

    def __init__(self, folder: str | os.PathLike[str], identity: Any) -> None:
        self._folder = _subfolder(folder, identity)
        try:
            self._folder.mkdir(parents=True, exist_ok=True)
            tempfile.TemporaryFile(dir=self._folder).close()
        except OSError as error:
            reason = f"Cannot write to the checkpoint folder ({error.strerror}). Choose another"
            raise type(error)(error.errno, reason, os.fspath(folder)) from error

    def load(self, key: str) -> dict[str, Array] | None:
        """A run's arrays, or `None` if its file is missing or damaged."""
        try:
            with (
                open(self._folder / f"{key}.npz", "rb") as file,
                np.load(file, allow_pickle=False) as archive,
            ):
                return {name: archive[name] for name in archive[_CONTENTS].tolist()}
        except (OSError, EOFError, KeyError, RuntimeError, ValueError, zipfile.BadZipFile):
            return None

    def save(self, key: str, arrays: dict[str, Any]) -> None:
        listed: dict[str, Any] = arrays | {_CONTENTS: list(arrays)}
        try:
            with replacing(self._folder / f"{key}.npz") as file:
                np.savez(file, **listed)
        except OSError as error:
            reason = f"{error.strerror} to the checkpoint folder. Finished runs are kept: mend it, and call again"
            raise type(error)(error.errno, reason, os.fspath(self._folder.parent)) from error


def open_checkpoint(folder: str | os.PathLike[str] | None, identity: Any) -> Checkpoint | None:
    return None if folder is None else Checkpoint(folder, identity)


def has_runs(folder: str | os.PathLike[str] | None, identity: Any) -> bool:
    return folder is not None and any(_subfolder(folder, identity).glob("*.npz"))


def _subfolder(folder: str | os.PathLike[str], identity: Any) -> Path:
    return Path(folder).expanduser() / f"tpi-v{FORMAT_VERSION}-{fingerprint(identity)}"
