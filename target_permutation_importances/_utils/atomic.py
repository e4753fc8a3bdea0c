"""Write a file so that it is whole or absent."""

import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO


@contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """A file that takes the place of `path` once it is written. An error names `path`, not the temporary file."""
    partial = path.with_name(f"{uuid.uuid4().hex}.tmp")
    try:
        with open(partial, "wb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    except OSError as error:
        raise type(error)(error.errno, f"Cannot write ({error.strerror})", os.fspath(path)) from error
    finally:
        with suppress(OSError):
            partial.unlink()
