"""Finished runs on disk: `<folder>/tpi-v1-<job>/<run>.npz`, one NumPy archive each, without pickle."""

import os
import tempfile
import uuid
import zipfile
from pathlib import Path
from typing import Any

import numpy as np

from .._utils.arrays import Array
from .fingerprint import fingerprint

FORMAT_VERSION = 1
_CONTENTS = "contents"  # The names of the other arrays: no checksum guards a zip file's own list.


class Checkpoint:
    """The runs of one job. Another job has another identity, and so another subfolder."""

    def __init__(self, folder: str | os.PathLike[str], identity: Any) -> None:
        self._folder = Path(folder).expanduser() / f"tpi-v{FORMAT_VERSION}-{fingerprint(identity)}"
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
        """Write under another name first, so that a run's file is whole or absent."""
        partial = self._folder / f"{key}.{uuid.uuid4().hex}.tmp"
        listed: dict[str, Any] = arrays | {_CONTENTS: list(arrays)}
        try:
            with open(partial, "wb") as file:
                np.savez(file, **listed)
                file.flush()
                os.fsync(file.fileno())
            partial.replace(self._folder / f"{key}.npz")
        finally:
            partial.unlink(missing_ok=True)


def open_checkpoint(folder: str | os.PathLike[str] | None, identity: Any) -> Checkpoint | None:
    return None if folder is None else Checkpoint(folder, identity)
