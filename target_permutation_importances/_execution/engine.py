"""The one run loop. Nothing else knows about workers, the progress bar or checkpoints."""

import itertools
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack
from typing import Any, NamedTuple, Self

import joblib

from .._utils.private_apis import joblib_backend, joblib_configured_jobs
from .checkpoint import Checkpoint

Result = dict[str, Any]


class Run(NamedTuple):
    name: str  # For errors, such as "random run 3"
    key: str  # Its file in a checkpoint
    arguments: tuple[Any, ...]


class Engine:
    """Calls `job(*run.arguments, threads=...)` for runs, with as many workers as joblib is told to use.

    `job` holds the data and is pure: its result depends on its arguments alone. `threads` is how many
    threads one run may use, or `None` if it has the machine to itself. A result is a dict of arrays; one
    that is never checkpointed may hold anything.
    """

    def __init__(
        self,
        job: Callable[..., Result],
        *,
        total: int,
        n_jobs: Any,
        progress: bool,
        checkpoint: Checkpoint | None,
        releases_gil: bool = False,
    ) -> None:
        self._job, self._total, self._progress, self._checkpoint = job, total, progress, checkpoint
        prefer = "threads" if releases_gil else None
        self._backend = joblib_backend(prefer)
        self._streams = self._backend.supports_return_generator
        self._parallel = joblib.Parallel(
            n_jobs=joblib_configured_jobs() if n_jobs is None else n_jobs,
            prefer=prefer,
            batch_size=1,  # A run is stored as soon as it ends.
            return_as="generator_unordered" if self._streams else "list",
        )
        self._client = getattr(self._backend, "client", None)
        self._n_workers = self._backend.effective_n_jobs(self._parallel.n_jobs)
        self.is_parallel = self._n_workers > 1 or self._client is not None
        cores = joblib.cpu_count() if self._client is None else 1  # Dask counts each core as a worker.
        self._threads = max(cores // self._n_workers, 1) if self.is_parallel else None

    def __enter__(self) -> Self:
        with ExitStack() as stack:
            self._bar = None
            if self._progress:
                from tqdm.auto import tqdm

                self._bar = stack.enter_context(tqdm(total=self._total, unit="fit"))
            if self._client is not None and self._n_workers != 1:
                from .cluster import on_workers

                self._job = stack.enter_context(on_workers(self._client, self._job))
            stack.enter_context(self._parallel)
            self._stack = stack.pop_all()
        return self

    def __exit__(self, *failure: Any) -> None:
        if self._bar is not None and failure[0] is None:
            self._bar.total = self._bar.n  # A method that stops early has still finished.
        self._stack.__exit__(*failure)

    def expect_more(self, n_runs: int) -> None:
        if self._bar is not None:
            self._bar.total += n_runs

    def map(self, runs: Iterable[Run]) -> list[Result]:
        """The runs' results, in order. `runs` is read only as workers fall free."""
        results: dict[int, Result] = {}

        def finish(position: int, result: Result) -> None:
            results[position] = result
            if self._bar is not None:
                self._bar.update()

        def missing() -> Iterator[Any]:
            for position, run in enumerate(runs):
                stored = self._checkpoint.load(run.key) if self._checkpoint else None
                if stored is None:
                    yield joblib.delayed(_execute)(self._job, position, run, self._threads)
                else:
                    finish(position, stored)

        for position, key, result in self._outcomes(missing()):
            if self._checkpoint:
                self._checkpoint.save(key, result)
            finish(position, result)
        return [results[position] for position in range(len(results))]

    def _outcomes(self, tasks: Iterator[Any]) -> Iterator[tuple[int, str, Result]]:
        if self._streams:
            yield from self._parallel(tasks)
        else:
            while wave := list(itertools.islice(tasks, self._n_workers)):
                yield from self._parallel(wave)


def _execute(job: Callable[..., Result], position: int, run: Run, threads: int | None) -> tuple[int, str, Result]:
    try:
        return position, run.key, job(*run.arguments, threads=threads)
    except Exception as error:
        error.add_note(f"This happened in {run.name}.")
        raise
