"""A result as a JSON file: its state, with a format name, a version and a checksum."""

import hashlib
import json
import os
from pathlib import Path
from typing import Any

from .._utils.atomic import replacing
from .._utils.json_values import decode, encode

_FORMAT, _VERSION = "target_permutation_importances result", 3


def write_state(path: str | os.PathLike[str], kind: str, state: dict[str, Any]) -> None:
    content = encode(state)  # First, so that a label that cannot be stored leaves an earlier file alone
    document = {"format": _FORMAT, "version": _VERSION, "kind": kind, "sha256": _digest(content), "content": content}
    with replacing(Path(path).expanduser()) as file:
        file.write(json.dumps(document, allow_nan=False).encode())


def read_state(path: str | os.PathLike[str]) -> tuple[str, dict[str, Any]]:
    """The kind of result, and its state."""
    name = repr(os.fspath(path))
    try:
        document = json.loads(Path(path).expanduser().read_bytes())
    except (ValueError, RecursionError) as error:
        raise ValueError(
            f"{name} is not JSON: it is damaged, or not a file that save wrote. Open a pickle with pickle."
        ) from error
    if not isinstance(document, dict) or document.get("format") != _FORMAT:
        raise ValueError(f"{name} is another kind of file, and not a result that save wrote.")
    version = document.get("version")
    if isinstance(version, int) and version > _VERSION:
        raise ValueError(
            f"{name} was saved by a later release, in version {version} of the format. Upgrade to open it."
        )
    # The checksum of format 1 depends on the order of the keys, which a formatter has lost if it sorted them.
    was_sorted = version == 1 and list(document) == sorted(document)
    if version not in range(1, _VERSION + 1) or not (
        was_sorted or document.get("sha256") == _digest(document.get("content"))
    ):
        raise ValueError(f"{name} is damaged or was edited: its checksum does not match. Save the result again.")
    return str(document.get("kind")), decode(document["content"])


def _digest(content: Any) -> str:
    return hashlib.sha256(json.dumps(content).encode()).hexdigest()
