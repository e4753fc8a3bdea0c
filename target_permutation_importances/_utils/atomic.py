"""Write a file so that it is whole or absent."""

import os
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO


@contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """A file that takes the place of `path` once it is written. An error names `path`, not the temporary file."""
    target = Path(os.path.realpath(path))  # A link stays a link.
    partial = target.with_name(f"{uuid.uuid4().hex}.tmp")
    try:
        if path.exists() and not path.is_file():  # A pipe or a device cannot be replaced.
            with open(path, "wb") as file:
                yield file
            return
        with open(partial, "wb") as file:
            if target.exists():
                open(target, "ab").close()  # What may not be written to may not be replaced.
                shutil.copymode(target, partial)
            yield file
            file.flush()
            os.fsync(file.fileno())
        partial.replace(target)
    except OSError as error:
        raise type(error)(error.errno, f"Cannot write ({error.strerror})", os.fspath(path)) from error
    finally:
        with suppress(OSError):
            partial.unlink()
