"""Keypoint AP of pose estimators on COCO images, by pycocotools.

    python -m tools.score_coco FOLDER vitpose vitpose+flip hrnet

FOLDER holds images/ and person_keypoints.json. Each estimator is given the labelled boxes. A small folder tells
whether weights work, but its figures do not compare with published ones.
"""

import io
from contextlib import redirect_stdout
from pathlib import Path

import click
import cv2
import numpy as np

from gaitmodels.errors import GaitpipeError
from pipeline.cli import options
from pipeline.cli.output import progress, table
from pipeline.device import choose_device
from pipeline.pose import PoseEstimator, load_estimator


def score(estimator: PoseEstimator, folder: Path) -> list[float]:
    """AP, AP at an OKS of 0.5, and AR, as percentages."""
    from pycocotools.coco import COCO
    from pycocotools.cocoeval import COCOeval

    with redirect_stdout(io.StringIO()):
        truth, results = COCO(folder / "person_keypoints.json"), []
        for number, entry in progress(truth.imgs.items(), len(truth.imgs), "image"):
            labelled = [person for person in truth.imgToAnns[number] if person["num_keypoints"]]
            boxes = np.array([person["bbox"] for person in labelled], np.float32).reshape(-1, 4)
            boxes[:, 2:] += boxes[:, :2]
            image = cv2.imread(str(folder / "images" / entry["file_name"]), cv2.IMREAD_COLOR_RGB)
            for joints in estimator([image], [boxes]):
                sure = joints[joints[:, 2] > 0.2, 2]  # mmpose ranks people by these, too
                rank = float(sure.mean()) if len(sure) else 0.0
                results.append(
                    {"image_id": number, "category_id": 1, "keypoints": joints.ravel().tolist(), "score": rank}
                )
        evaluation = COCOeval(truth, truth.loadRes(results), "keypoints")
        evaluation.evaluate()
        evaluation.accumulate()
        evaluation.summarize()
    return (100 * evaluation.stats[[0, 1, 5]]).tolist()


@click.command(help=__doc__)
@click.argument("folder", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.argument("poses", metavar="POSE...", nargs=-1, required=True)
@options.device
def main(folder: Path, poses: tuple[str, ...], device: str | None) -> None:
    rows = [("estimator", "AP", "AP50", "AR")]
    try:
        for pose in poses:
            estimator = load_estimator(pose, choose_device(device))
            rows.append((estimator.name, *(f"{figure:.1f}" for figure in score(estimator, folder))))
    except GaitpipeError as error:
        raise click.ClickException(str(error)) from error
    finally:
        click.echo(table(rows))


if __name__ == "__main__":
    main()
