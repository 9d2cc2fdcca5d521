"""Runs a function over items with Ray Data, and tries again what a dying worker took with it."""

import logging
import os
import pickle
import platform
import tempfile
import traceback
import warnings
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Generic, TypeVar

from gaitmodels.errors import GaitpipeError
from gaitmodels.files import make_folder
from pipeline.cluster.session import connected

log = logging.getLogger(__name__)

T = TypeVar("T")
R = TypeVar("R")

LOST = "worker died in each of three attempts, perhaps for lack of memory. Run it without --ray to see why."
SHARE = "Every node needs the inputs, the outputs and the working folder on shared storage, at the same paths."


def spread(
    address: str,
    start: Callable[[], Callable[[list[T]], list[R]]],
    items: Sequence[T],
    out: Path,
    *,
    gpu: bool,
    batch: int = 1,
) -> Generator[R | None, None, None]:
    """A result for each item, in order, or None where it was `LOST`. Close it to stop early.

    Each worker calls `start` once, and gives what that returns up to `batch` items at a time. It must be safe to
    repeat an item. `out` is the folder that they write to. What a worker raises is raised here.
    """
    make_folder(out)
    with connected(address), tempfile.NamedTemporaryFile(dir=out, prefix=".cluster-") as file:
        worker = (start, Path.cwd(), out / Path(file.name).name)
        waiting, given = dict(enumerate(items)), 0
        results: dict[int, R] = {}
        for batches, pool in _attempts(waiting, gpu, batch):
            for answer in _answers(batches, worker, pool):
                for row in answer:
                    del waiting[row]
                results |= answer
                while given in results:
                    yield results.pop(given)
                    given += 1
    yield from (results.get(row) for row in range(given, len(items)))


@dataclass(frozen=True)
class _Pool:
    """A worker for each node, since one uses all the cores that it can see; or else one for each GPU."""

    size: int
    cpus: int  # that each reserves
    gpus: int

    @classmethod
    def on_cluster(cls, gpu: bool, most: int) -> "_Pool":
        import ray

        cpus = []
        for node in ray.nodes():
            if node["Alive"] and (own := node["Resources"]).get("CPU"):
                count = int(own.get("GPU", 0)) if gpu else 1
                cpus += [int(own["CPU"] // count) for _ in range(count)]
        if not cpus:
            raise GaitpipeError(f"No node of the cluster has {'GPUs' if gpu else 'CPUs'}. Add one, or change --device.")
        return cls(min(len(cpus), most), min(cpus), int(gpu))


def _attempts(waiting: dict[int, T], gpu: bool, batch: int) -> Iterator[tuple[list[dict[int, T]], _Pool]]:
    """Batches, and who runs them. The caller takes what has been answered out of `waiting`."""
    pool = _Pool.on_cluster(gpu, len(waiting))
    log.info("Workers: %d. CPUs that each waits for: %d.", pool.size, pool.cpus)
    # Several batches to a worker, so that none is left with much to do at the end.
    size, rows = min(len(waiting) // (4 * pool.size) or 1, batch), list(waiting.items())
    yield [dict(rows[first : first + size]) for first in range(0, len(rows), size)], pool
    if waiting:
        log.warning("A worker died. Trying %d of %d again.", len(waiting), len(rows))
        yield [{row: item} for row, item in waiting.items()], _Pool.on_cluster(gpu, len(waiting))
    # Ray sends a worker one more batch before it sees that it is dead. So the last attempt has none before it.
    for row, item in list(waiting.items()):
        yield [{row: item}], _Pool.on_cluster(gpu, 1)


def _answers(batches: Sequence[dict[int, Any]], worker: tuple[Any, ...], pool: _Pool) -> Iterator[dict[int, Any]]:
    """For each batch whose worker lived, in any order."""
    import ray.data

    logging.getLogger("ray.data").setLevel(logging.CRITICAL)  # it prints a traceback for each death
    rows = ray.data.from_items([{"batch": pickle.dumps(own)} for own in batches], override_num_blocks=len(batches))
    context = rows.context
    context.enable_progress_bars = context.print_on_execution_start = False
    context.max_errored_blocks = -1
    context.max_consecutive_actor_init_deaths = pool.size + 2
    context.execution_no_progress_timeout_s = -1  # a long video or a training may take days
    with warnings.catch_warnings(action="ignore"):  # that the last two options go in a later release
        answers = rows.map(
            _Worker,
            fn_constructor_args=worker,
            compute=ray.data.ActorPoolStrategy(size=pool.size, max_tasks_in_flight_per_actor=1),
            num_cpus=pool.cpus,
            num_gpus=pool.gpus,
            # A dead worker is replaced by a new one. Restarted, it would keep its batch: for ever, if that kills it.
            max_restarts=0,
            # A batch waits while its worker does not answer. Else a node would fail them all before it counts as dead.
            max_task_retries=60,
        )
    try:
        for block in answers.iter_batches(batch_size=None, batch_format="pyarrow", prefetch_batches=0):
            for answer in map(pickle.loads, block["answer"].to_pylist()):
                if isinstance(answer, Exception):
                    raise answer
                yield answer
    except ray.exceptions.ObjectLostError:
        return  # an answer went down with its node
    except ray.exceptions.RayError as error:
        cause = str(error).strip().rpartition("\n")[2]
        raise GaitpipeError(f"Ray stopped ({cause}). Check that every node has the same gaitpipe and Ray.") from error


@dataclass
class _Worker(Generic[T, R]):
    start: Callable[[], Callable[[list[T]], list[R]]]
    folder: Path  # the caller's working folder
    mark: Path  # a file that the caller made among the outputs

    @cached_property
    def work(self) -> Callable[[list[T]], list[R]]:
        with suppress(OSError):  # absolute paths do without it
            os.chdir(self.folder)
        if not self.mark.exists():
            raise GaitpipeError(f"The node {platform.node()} cannot see {self.folder / self.mark.parent}. {SHARE}")
        return self.start()

    def __call__(self, row: dict[str, bytes]) -> dict[str, bytes]:
        try:
            batch = pickle.loads(row["batch"])
            answer: object = dict(zip(batch, self.work(list(batch.values())), strict=True))
        except Exception as error:  # raised here, Ray would take it for a death
            error.add_note(f"On {platform.node()}:\n{traceback.format_exc()}")
            answer = error
        return {"answer": pickle.dumps(answer)}
