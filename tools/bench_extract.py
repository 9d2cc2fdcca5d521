"""Extraction beside stock ultralytics tracking, in one run.

    python -m tools.bench_extract FOLDER

FOLDER holds the four tracking clips, each with its MOTChallenge ground truth as NAME.gt.txt.
"""

import json
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import click
import numpy as np

from gaitmodels.formats import mot, native
from gaitmodels.skeleton import Track, body_height
from pipeline.cli.output import table
from pipeline.people import iou
from tools import models

#: The input size at which the baseline tracks each clip best.
CLIPS = {"TUD-Stadtmitte.mp4": 640, "TUD-Campus.mp4": 640, "PETS09-S2L1.avi": 1280, "MOT16-09.mp4": 1280}
SIDES = ("baseline", "yolo", "blazepose")


def baseline(size: int) -> Callable[[Path], native.Skeletons]:
    """`YOLO.track` as its manual has it, but with every core: left alone it takes one."""
    import psutil
    import torch

    from pipeline import weights
    from pipeline.detect.yolo import import_ultralytics

    model = import_ultralytics().YOLO(str(weights.YOLO.fetch()))
    model.add_callback("on_predict_start", lambda _: torch.set_num_threads(psutil.cpu_count(logical=False)))

    def track(video: Path) -> native.Skeletons:
        rows: dict[int, list] = {}
        results = model.track(
            str(video), stream=True, tracker="bytetrack.yaml", imgsz=size, device="cpu", verbose=False
        )
        frames = 0
        for frames, result in enumerate(results, 1):
            if result.boxes.id is not None:
                for box, joints in zip(result.boxes.data.numpy(), result.keypoints.data.numpy(), strict=True):
                    rows.setdefault(int(box[4]), []).append((frames - 1, frames - 1, joints, box[[0, 1, 2, 3, 5]]))
        tracks = tuple(Track(number, *map(np.array, zip(*own, strict=True))) for number, own in rows.items())
        return native.Skeletons(tracks, {"pose": "baseline"}, frames=frames)

    return track


def measure(side: str, size: int, videos: list[Path], out: Path) -> list[float]:
    """Seconds per video, in a process of its own, after a run on the first that pays for loading."""
    from pipeline.extract import Extractor

    run = baseline(size) if side == "baseline" else Extractor(side, "yolo", device="cpu")
    run(videos[0])
    seconds = []
    for video in videos[1:]:
        start = time.perf_counter()
        skeletons = run(video)
        native.save(skeletons, out / f"{side}-{video.name}.npz")
        seconds.append(time.perf_counter() - start)
    return seconds


def tracking_scores(skeletons: native.Skeletons, truth_file: Path) -> tuple[float, float]:
    """HOTA and IDF1, by TrackEval."""
    from trackeval.metrics import HOTA, Identity

    truth = np.loadtxt(truth_file, delimiter=",")
    truth, ours = truth[truth[:, 6] != 0], mot.rows(skeletons)
    data: dict = {"num_timesteps": skeletons.frames}
    boxes = []
    for key, rows in (("gt", truth), ("tracker", ours)):
        names, ids = np.unique(rows[:, 1], return_inverse=True)
        corners = np.column_stack([rows[:, 2:4], rows[:, 2:4] + rows[:, 4:6]])
        frames = [rows[:, 0] == frame + 1 for frame in range(data["num_timesteps"])]
        data |= {f"num_{key}_ids": len(names), f"num_{key}_dets": len(rows), f"{key}_ids": [ids[f] for f in frames]}
        boxes.append([corners[f] for f in frames])
    data["similarity_scores"] = [iou(a[:, None], b) for a, b in zip(*boxes, strict=True)]
    identity = Identity({"PRINT_CONFIG": False}).eval_sequence(data)
    return 100 * HOTA().eval_sequence(data)["HOTA"].mean(), 100 * identity["IDF1"]


def draw_walkers(folder: Path, count: int) -> dict[Path, np.ndarray]:
    """Videos of one walker each, from all sides and at several sizes, and their (T, 17, 2) true joints."""
    from gaitmodels.simulate.dice import Dice
    from gaitmodels.simulate.walkers import Walkers
    from pipeline.studio.figure import Look
    from pipeline.studio.stage import Actor, Shot
    from pipeline.video import write_video

    rng, truths = np.random.default_rng(7), {}
    walkers = Walkers.sample(count, Dice(7))
    for i in range(count):
        actor = Actor(walkers[[i]], Look.sample(rng), heading=2 * np.pi * i / count, distance=rng.uniform(8.5, 18))
        shot = Shot([actor], 1, seed=i, size=((640, 480), (1280, 720))[i % 2])
        write_video(folder / f"drawn-{i}.mp4", shot)
        truths[folder / f"drawn-{i}.mp4"] = shot.joints[0]
    return truths


def joint_errors(skeletons: native.Skeletons, truth: np.ndarray) -> np.ndarray:
    """(frames, 17) as a share of body height, for the longest track."""
    track = max(skeletons.tracks, key=lambda track: len(track.times))
    joints = truth[track.frames]
    return np.linalg.norm(track.keypoints[..., :2] - joints, axis=-1) / body_height(joints)[:, None]


def _in_new_process(side: str, size: int, videos: list[Path], out: Path) -> list[float]:
    """So that neither side inherits the other's threads, nor the settings that importing ultralytics changes."""
    code = (
        "import json, sys; from pathlib import Path; from tools.bench_extract import measure; "
        "side, size, out, *videos = sys.argv[1:]; "
        "print(json.dumps(measure(side, int(size), list(map(Path, videos)), Path(out))))"
    )
    command = [sys.executable, "-c", code, side, str(size), str(out), *map(str, videos)]
    return json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout.splitlines()[-1])


def speed_table(folder: Path, rounds: int, warm_up: Path, out: Path) -> str:
    rows = [("clip", "side", "frames/s", "ratio", "HOTA", "IDF1")]
    ratios: dict[str, list[float]] = {side: [] for side in SIDES}
    for clip, size in CLIPS.items():
        videos = [warm_up, folder / clip]
        turns = [[_in_new_process(side, size, videos, out)[0] for side in SIDES] for _ in range(rounds)]
        seconds = dict(zip(SIDES, np.median(turns, 0), strict=True))
        for side in SIDES:
            skeletons = native.load(out / f"{side}-{clip}.npz")
            ratios[side].append(seconds["baseline"] / seconds[side])
            scores = tracking_scores(skeletons, (folder / clip).with_suffix(".gt.txt"))
            figures = (skeletons.frames / seconds[side], ratios[side][-1], *scores)
            rows.append((clip, side, *(f"{figure:.1f}" for figure in figures)))
    rows += [("geometric mean", side, "", f"{statistics.geometric_mean(ratios[side]):.2f}", "", "") for side in SIDES]
    return table(rows)


def lookahead_table(folder: Path) -> str:
    """Tracking that cuts its crops frames ahead, as on a GPU, beside the CPU's. Both run on the CPU here."""
    from pipeline.extract import Extractor

    extractor, rows = Extractor("yolo", "yolo", device="cpu"), [("clip", "ahead", "HOTA", "IDF1")]
    for clip in CLIPS:
        for extractor.detector.batched in (False, True):
            scores = tracking_scores(extractor(folder / clip), (folder / clip).with_suffix(".gt.txt"))
            rows.append((clip, str(extractor.detector.batched), *(f"{score:.1f}" for score in scores)))
    return table(rows)


def error_table(drawn: dict[Path, np.ndarray], out: Path) -> str:
    rows = [("side", "joint error, % of height: mean", "median", "frames found")]
    for side in SIDES:
        _in_new_process(side, 640, [next(iter(drawn)), *drawn], out)
        errors = 100 * np.concatenate(
            [joint_errors(native.load(out / f"{side}-{video.name}.npz"), truth) for video, truth in drawn.items()]
        )
        found = len(errors) / sum(map(len, drawn.values()))
        rows.append((side, f"{errors.mean():.2f}", f"{np.median(errors):.2f}", f"{found:.1%}"))
    return table(rows)


@click.command(help=__doc__)
@click.argument("folder", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--rounds", default=1, show_default=True, help="Turns that each side is timed; its median counts.")
@click.option("--lookahead", is_flag=True, help="Only compare the GPU's way of tracking with the CPU's.")
def main(folder: Path, rounds: int, lookahead: bool) -> None:
    models.prepare()
    if lookahead:
        click.echo(lookahead_table(folder))
        return
    with tempfile.TemporaryDirectory() as name:
        out = Path(name)
        drawn = draw_walkers(out, 60)
        if rounds:
            click.echo(speed_table(folder, rounds, next(iter(drawn)), out) + "\n")
        click.echo(error_table(drawn, out))


if __name__ == "__main__":
    main()
