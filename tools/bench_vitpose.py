"""ViTPose-B extraction beside the recipe in transformers' manual, on the same boxes.

    python -m tools.bench_vitpose VIDEO... [--device cuda]

The recipe runs YOLO on every frame, then transformers' processor and model in f32 on that frame's boxes. Here it
is given the boxes that gaitpipe found, so both sides estimate the same poses. The weights are random unless
--weights names a folder; the time is the same.
"""

import os
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable, Sequence
from concurrent.futures import ProcessPoolExecutor
from itertools import islice
from multiprocessing import get_context
from pathlib import Path
from typing import Any

import click
import numpy as np

from gaitmodels.formats import native
from pipeline import cache, weights
from pipeline.cli import options
from pipeline.cli.output import table
from pipeline.device import choose_device
from pipeline.extract import MAX_FPS, Extractor
from pipeline.people import sizes
from pipeline.video import Video, write_video
from tools import models

#: By video and frame.
Boxes = dict[tuple[str, int], np.ndarray]


def save_random(folder: Path) -> None:
    from transformers import VitPoseBackboneConfig, VitPoseConfig, VitPoseForPoseEstimation, VitPoseImageProcessor

    config = VitPoseConfig(backbone_config=VitPoseBackboneConfig(out_indices=[12]), num_labels=17)
    VitPoseForPoseEstimation(config).save_pretrained(folder)
    VitPoseImageProcessor().save_pretrained(folder)


def ours(folder: Path, videos: Sequence[Path], warm_up: Path, device: str) -> tuple[float, Boxes]:
    extractor = Extractor(f"vitpose:{folder}", "yolo", device=device)
    found = {warm_up: extractor(warm_up)}
    jobs = [cache.Job(path, warm_up.with_name(f"{number}.npz")) for number, path in enumerate(videos)]
    start = time.perf_counter()
    if failed := [result.message for result in cache.run(jobs, extractor) if result.status == "failed"]:
        raise click.ClickException(str(failed[0]))
    seconds, boxes = time.perf_counter() - start, defaultdict(list)
    for path, skeletons in (found | {job.video: native.load(job.output) for job in jobs}).items():
        for track in skeletons.tracks:
            for frame, box in zip(track.frames.tolist(), track.boxes[:, :4], strict=True):
                boxes[str(path), frame].append(box)
    return seconds, {key: np.array(own) for key, own in boxes.items()}


def recipe(folder: Path, videos: Sequence[Path], warm_up: Path, device: str, boxes: Boxes) -> float:
    import torch

    threads = torch.get_num_threads()  # ultralytics would change this
    from transformers import VitPoseForPoseEstimation, VitPoseImageProcessor

    from pipeline.detect.yolo import import_ultralytics

    yolo = import_ultralytics().YOLO(str(weights.YOLO.fetch()))
    processor = VitPoseImageProcessor.from_pretrained(folder)
    model = VitPoseForPoseEstimation.from_pretrained(folder).to(device)

    def run(path: Path) -> None:
        for frame in Video(path, max_fps=MAX_FPS):
            yolo.predict(np.ascontiguousarray(frame.image[..., ::-1]), device=device, verbose=False)[0].boxes.cpu()
            torch.set_num_threads(threads)
            if (own := boxes.get((str(path), frame.index))) is not None:
                xywh = [np.hstack([own[:, :2], sizes(own)])]
                with torch.no_grad():
                    outputs = model(**processor(frame.image, boxes=xywh, return_tensors="pt").to(device))
                processor.post_process_pose_estimation(outputs, boxes=xywh)

    run(warm_up)
    start = time.perf_counter()
    for path in videos:
        run(path)
    return time.perf_counter() - start


def _in_new_process(side: Callable[..., Any], *arguments: Any) -> Any:
    """So that neither side inherits the other's threads or memory."""
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        return pool.submit(side, *arguments).result()


@click.command(help=__doc__)
@click.argument("videos", nargs=-1, required=True, type=click.Path(exists=True, dir_okay=False, path_type=Path))
@click.option("--weights", "folder", type=click.Path(exists=True, file_okay=False, path_type=Path))
@options.device
def main(videos: tuple[Path, ...], folder: Path | None, device: str | None) -> None:
    models.prepare()
    chosen = choose_device(device)
    with tempfile.TemporaryDirectory() as temporary:
        os.environ["GAITPIPE_CACHE"] = temporary
        if folder is None:
            _in_new_process(save_random, folder := Path(temporary, "weights"))
        warm_up = Path(temporary, "warm-up.mp4")
        write_video(warm_up, islice(Video(videos[0]), 60 if chosen.batched else 3))
        seconds, boxes = _in_new_process(ours, folder, videos, warm_up, chosen.name)
        baseline = _in_new_process(recipe, folder, videos, warm_up, chosen.name, boxes)
    frames = sum(1 for path in videos for _ in Video(path, max_fps=MAX_FPS))
    poses = sum(len(own) for (path, _), own in boxes.items() if path != str(warm_up))
    click.echo(f"{frames} frames and {poses} poses on {chosen.name}")
    rows = [("side", "seconds", "frames/s", "poses/s", "ratio")]
    for side, own in (("transformers' recipe", baseline), ("gaitpipe", seconds)):
        rows.append((side, *(f"{figure:.2f}" for figure in (own, frames / own, poses / own, baseline / own))))
    click.echo(table(rows))


if __name__ == "__main__":
    main()
