"""The one run loop: it calls a pure job for each run, on workers, and keeps the progress display and checkpoint."""

import itertools
import os
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, nullcontext
from functools import partial
from typing import Any, NamedTuple, Self, SupportsIndex, TypeAlias

import joblib

from .._utils.imports import require
from .._utils.private_apis import joblib_backend, joblib_configured_jobs
from .._utils.threads import in_turn
from .checkpoint import Checkpoint
from .progress import Progress

Folder: TypeAlias = str | os.PathLike[str]
# What a checkpoint stores of a run: arrays by name. A run that is never stored may return any values.
Stored: TypeAlias = dict[str, Any]
# Holds the data, and is called with a run's arguments and `threads`: how many threads the run may use, or `None`
# if it has the machine to itself. Its result depends on the arguments alone.
Job: TypeAlias = Callable[..., Stored]
_Outcome: TypeAlias = tuple[int, str, Stored]  # A run's position, its key and its result


class Run(NamedTuple):
    name: str  # For errors, such as "random run 3"
    key: str  # Its file in a checkpoint
    arguments: tuple[Any, ...]


class Engine:
    """Runs jobs with as many workers as joblib is told to use. A compiled job releases the GIL, and gets threads."""

    def __init__(
        self,
        *,
        n_jobs: SupportsIndex | None,
        progress: bool,
        checkpoint: Checkpoint | None = None,
        is_compiled: bool = False,
        unit: str = "fit",
    ) -> None:
        prefer = "threads" if is_compiled else None
        backend = joblib_backend(prefer)
        self.progress = Progress(is_shown=progress, watches_compiler=is_compiled, unit=unit)
        self._checkpoint = checkpoint
        self._streams = backend.supports_return_generator
        self._parallel = joblib.Parallel(
            n_jobs=joblib_configured_jobs() if n_jobs is None else n_jobs,
            prefer=prefer,
            batch_size=1,  # A run is stored as soon as it ends.
            return_as="generator_unordered" if self._streams else "list",
        )
        self._client = getattr(backend, "client", None)
        self._n_workers = backend.effective_n_jobs(self._parallel.n_jobs)
        self.is_parallel = self._n_workers > 1 or self._client is not None
        cores = joblib.cpu_count() if self._client is None else 1  # Dask counts each core as a worker.
        self._threads = max(cores // self._n_workers, 1) if self.is_parallel else None
        self._sent: dict[int, Job] = {}

    def __enter__(self) -> Self:
        with ExitStack() as stack:
            stack.enter_context(self.progress)
            if self._client is None:
                stack.enter_context(self._parallel)
            n_threads = min(self._n_workers, joblib.cpu_count()) if self._n_workers > 1 else 1
            self._pool = stack.enter_context(ThreadPoolExecutor(n_threads)) if n_threads > 1 else None
            self._stack = stack.pop_all()
        return self

    def __exit__(self, *failure: Any) -> None:
        self._stack.__exit__(*failure)

    def map(self, job: Job, runs: Iterable[Run]) -> list[Stored]:
        """The runs' results, in order. `runs` is read only as workers fall free."""
        results: dict[int, Stored] = {}
        job = self._on_workers(job)
        # It is kept per thread, so a worker would not know what the caller has set.
        sklearn_config = (
            sys.modules["sklearn"].get_config() if self.is_parallel and sys.modules.get("sklearn") else None
        )

        def missing() -> Iterator[Callable[[], _Outcome]]:
            for position, run in enumerate(runs):
                stored = self._checkpoint.load(run.key) if self._checkpoint else None
                if stored is None:
                    yield partial(_execute, job, position, run, self._threads, sklearn_config)
                else:
                    results[position] = stored
                    self.progress.advance()

        for position, key, result in self._outcomes(missing()):
            if self._checkpoint:
                self._checkpoint.save(key, result)
            results[position] = result
            self.progress.advance()
        return [results[position] for position in range(len(results))]

    def spread(self, function: Callable[[Any], Any], items: Sequence[Any]) -> list[Any]:
        """Call a function that releases the GIL on every item, in this process, with a thread for each worker."""
        if self._pool is None or len(items) == 1:
            return in_turn(function, items)
        return list(self._pool.map(function, items))

    def _on_workers(self, job: Job) -> Job:
        if self._client is None:
            return job
        from .cluster import on_workers

        if id(job) not in self._sent:
            self._sent[id(job)] = self._stack.enter_context(on_workers(self._client, job))
        return self._sent[id(job)]

    def _outcomes(self, tasks: Iterator[Callable[[], _Outcome]]) -> Iterator[_Outcome]:
        if self._client is not None:
            from .cluster import run_on_cluster

            yield from run_on_cluster(self._client, tasks)
        elif self._streams:
            yield from self._parallel(map(_delayed, tasks))
        else:
            while wave := list(itertools.islice(tasks, self._n_workers)):
                yield from self._parallel(map(_delayed, wave))


def _delayed(task: Callable[[], _Outcome]) -> Any:
    return joblib.delayed(task)()


def _execute(job: Job, position: int, run: Run, threads: int | None, sklearn_config: dict[str, Any] | None) -> _Outcome:
    # A worker that lacks scikit-learn so far needs it only if the caller has changed a setting that models read.
    is_needed = sklearn_config and (
        sklearn_config.get("enable_metadata_routing")
        or sklearn_config.get("transform_output") != "default"
        or sys.modules.get("sklearn")
    )
    configured = (
        require("sklearn", "This worker").config_context(**sklearn_config or {}) if is_needed else nullcontext()
    )
    try:
        with configured:
            return position, run.key, job(*run.arguments, threads=threads)
    except Exception as error:
        error.add_note(f"This happened in {run.name}.")
        raise
