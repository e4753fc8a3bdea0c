"""Run on Dask, with a job's data sent to each worker once. Imported only when joblib's back end is Dask.

A worker plugin, unlike scattered data, also reaches workers that start or restart during the job.
"""

import itertools
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import Any, TypeVar

import distributed
import joblib

Outcome = TypeVar("Outcome")
_TASKS_PER_THREAD = 2


class _Holder(distributed.WorkerPlugin):  # type: ignore[misc]
    def __init__(self, job: Any) -> None:
        self.job = job


@dataclass(frozen=True)
class _Remote:
    """Stands in for a job, and calls the worker's copy of it."""

    name: str

    def __call__(self, *arguments: Any, threads: int | None) -> Any:
        # Else a model that uses joblib, as scikit-learn's forests do, would send each tree and its data back out.
        with joblib.parallel_config(backend="threading", n_jobs=1):
            return distributed.get_worker().plugins[self.name].job(*arguments, threads=threads)


@contextmanager
def on_workers(client: Any, job: Any) -> Iterator[_Remote]:
    name = f"tpi-{uuid.uuid4().hex}"
    client.register_plugin(_Holder(job), name=name)
    try:
        yield _Remote(name)
    finally:
        # A worker that is dying cannot be reached, and must not cost the finished job its result.
        with suppress(OSError):
            client.unregister_worker_plugin(name)


def run_on_cluster(client: Any, tasks: Iterator[Callable[[], Outcome]]) -> Iterator[Outcome]:
    """The tasks' outcomes, as they finish. Not through joblib, which works in the client once one worker is left."""
    running = distributed.as_completed(loop=client.loop)
    try:
        while True:
            room = _TASKS_PER_THREAD * max(sum(client.nthreads().values()), 1) - running.count()
            for task in itertools.islice(tasks, max(room, 0)):
                running.add(client.submit(task, key=f"tpi-run-{uuid.uuid4().hex}"))
            if running.is_empty():
                return
            yield next(running).result()
    finally:
        client.cancel(list(running.futures))
