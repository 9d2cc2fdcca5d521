"""Extraction on several machines, with the results of `cache.run`."""

import hashlib
import os
import platform
from collections.abc import Generator, Mapping, Sequence
from contextlib import closing, suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from gaitmodels.errors import CallError, GaitpipeError, describe
from pipeline import cache
from pipeline.cache import Extraction, Job
from pipeline.cluster import session, workers
from pipeline.extract import Extractor

BATCH = 8  # videos that a worker gets at once, so that it can overlap them


def shard(jobs: Sequence[Job], index: int, count: int, out: Path | None = None) -> list[Job]:
    """One of `count` shares. The last is also number 0, so job arrays may count from 0 or from 1.

    A video's share depends on its name below `out` alone, so other videos may come and go between the shards' starts.
    """
    if not (count > 0 and 0 <= index <= count):
        raise CallError(f"There is no shard {index}/{count}. Count from 1 to N, or from 0 to N-1.")

    def share(job: Job) -> int:
        below = job.output.parts[len(out.parts) if out else 2 :]  # by default, skeletons/<pose>
        return int.from_bytes(hashlib.sha256(os.fsencode("/".join(below))).digest())

    return [job for job in jobs if share(job) % count == index % count]


def run(
    jobs: Sequence[Job], extractor: Extractor, keywords: Mapping[str, Any], address: str, *, force: bool = False
) -> Generator[Extraction, None, None]:
    """As `cache.run`, on the Ray cluster at `address`. `keywords` are those that made `extractor`.

    Videos that are up to date or missing are answered here. If all are, Ray is not started.
    """
    device = extractor.device.name
    session.check(address, device)
    # A worker must not choose for itself what was left open.
    keywords = {**keywords, "detector": keywords.get("detector") or extractor.settings["detector"], "device": device}
    if extractor.settings["precision"] == "f32":
        keywords["precision"] = "f32"
    sizes = {job: size for job in jobs if (size := _size(job.video)) is not None and not _is_stored(job, extractor)}
    out = Path(os.path.commonpath([job.output.parent for job in sizes] or [Path()]))
    start = partial(_Extracting, keywords, extractor.settings, force)
    theirs = workers.spread(address, start, list(sizes.items()), out, gpu=device == "cuda", batch=BATCH)
    with closing(theirs):
        for job in jobs:
            if job not in sizes:
                yield from cache.run([job], extractor, force=force)
            elif result := next(theirs):
                # It is cached only if an earlier attempt of this run made it.
                yield replace(result, status="ok") if result.status == "cached" else result
            else:
                yield Extraction(str(job.video), "failed", message=f"{job.video}: its {workers.LOST}")


class _Extracting:
    """A worker's part."""

    def __init__(self, keywords: Mapping[str, Any], settings: Mapping[str, Any], force: bool) -> None:
        try:
            self._extractor, self._force = Extractor(**keywords), force
        except (GaitpipeError, OSError) as error:
            raise GaitpipeError(f"On the node {platform.node()}: {describe(error)}") from error
        if other := [key for key, own in self._extractor.settings.items() if settings.get(key) != own]:
            raise GaitpipeError(
                f"The node {platform.node()} differs from this machine in: {', '.join(other)}. "
                "Give every node the same gaitpipe and models, and --precision f32 if their processors differ."
            )

    def __call__(self, batch: list[tuple[Job, int]]) -> list[Extraction]:
        seen = [job for job, size in batch if _size(job.video) == size]
        results = dict(zip(seen, cache.run(seen, self._extractor, force=self._force), strict=True))
        unseen = f"is missing or different on the node {platform.node()}. {workers.SHARE}"
        return [
            results.get(job) or Extraction(str(job.video), "failed", message=f"{job.video} {unseen}")
            for job, _ in batch
        ]


def _size(video: Path) -> int | None:
    """A file's bytes or a folder's entries, which is enough to tell a namesake on a node's own disk."""
    with suppress(OSError):
        return sum(1 for _ in video.iterdir()) if video.is_dir() else video.stat().st_size
    return None


def _is_stored(job: Job, extractor: Extractor) -> bool:
    with suppress(GaitpipeError, OSError):  # its turn gives the cause
        return cache.stored(job, extractor) is not None
    return False
