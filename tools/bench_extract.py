"""Extraction beside stock ultralytics tracking: its speed, its tracks and its joints. `tools.bench` runs these."""

import json
import sys
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np

from gaitmodels.formats import mot, native
from gaitmodels.skeleton import Track, body_height
from pipeline.people import iou
from tools.timing import markdown, process

#: The input size at which the baseline tracks each clip best.
CLIPS = {"TUD-Stadtmitte.mp4": 640, "TUD-Campus.mp4": 640, "PETS09-S2L1.avi": 1280, "MOT16-09.mp4": 1280}
SIDES = {"baseline": "Baseline", "yolo": "`--pose yolo`", "yolo f32": "The same in f32", "blazepose": "Default"}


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

    pose, _, precision = side.partition(" ")
    run = baseline(size) if side == "baseline" else Extractor(pose, "yolo", device="cpu", precision=precision or "auto")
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


def in_new_process(side: str, size: int, videos: list[Path], out: Path) -> list[float]:
    """So that neither side inherits the other's threads, nor the settings that importing ultralytics changes."""
    code = (
        "import json, sys; from pathlib import Path; from tools.bench_extract import measure; "
        "side, size, out, *videos = sys.argv[1:]; "
        "print(json.dumps(measure(side, int(size), list(map(Path, videos)), Path(out))))"
    )
    return json.loads(process(sys.executable, "-c", code, side, size, out, *videos).printed.splitlines()[-1])


def speed_table(folder: Path, rounds: int, out: Path) -> str:
    """Each cell is frames a second, the ratio to the baseline, and HOTA."""
    rows, ratios = [("Clip", "Baseline's size", *SIDES.values())], []
    [warm_up] = draw_walkers(out, 1)
    for clip, size in CLIPS.items():
        turns = [
            [in_new_process(side, size, [warm_up, folder / clip], out)[0] for side in SIDES] for _ in range(rounds)
        ]
        seconds, cells = np.median(turns, 0), []
        ratios.append(seconds[0] / seconds)
        for side, own, ratio in zip(SIDES, seconds, ratios[-1], strict=True):
            skeletons = native.load(out / f"{side}-{clip}.npz")
            hota, _ = tracking_scores(skeletons, (folder / clip).with_suffix(".gt.txt"))
            cells.append(f"{skeletons.frames / own:.1f}{f' ({ratio:.1f}x)' * (side != 'baseline')}; {hota:.1f}")
        rows.append((Path(clip).stem, str(size), *cells))
    means = np.exp(np.log(ratios).mean(0))[1:]
    return markdown([*rows, ("Geometric mean", "", "", *(f"**{mean:.1f}x**" for mean in means))])


def lookahead_table(folder: Path) -> str:
    """Tracking that cuts its crops frames ahead, as on a GPU, beside the CPU's. Both run on the CPU here."""
    from pipeline.extract import Extractor

    extractor, rows = Extractor("yolo", "yolo", device="cpu"), [("Clip", "Ahead", "HOTA", "IDF1")]
    for clip in CLIPS:
        for extractor.detector.batched in (False, True):
            scores = tracking_scores(extractor(folder / clip), (folder / clip).with_suffix(".gt.txt"))
            rows.append((clip, str(extractor.detector.batched), *(f"{score:.1f}" for score in scores)))
    return markdown(rows)


def error_table(out: Path) -> str:
    """Joint errors, as a percentage of body height."""
    drawn, columns = draw_walkers(out, 60), [("", "Mean", "Median", "Frames found")]
    for side, title in SIDES.items():
        in_new_process(side, 640, [next(iter(drawn)), *drawn], out)
        errors = 100 * np.concatenate(
            [joint_errors(native.load(out / f"{side}-{video.name}.npz"), truth) for video, truth in drawn.items()]
        )
        found = len(errors) / sum(map(len, drawn.values()))
        columns.append((title, f"{errors.mean():.2f}", f"{np.median(errors):.2f}", f"{found:.1%}"))
    return markdown(list(zip(*columns, strict=True)))
