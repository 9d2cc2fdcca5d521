import importlib.util
import sys
from pathlib import Path
from types import ModuleType

import numpy as np
import pytest
import torch

from gaitmodels.formats import native
from gaitmodels.skeleton import SHOULDERS, bounding_boxes
from pipeline.pose import deal, load_estimator, openpose
from pipeline.pose.checkpoint import fill, read_tensors
from pipeline.pose.openpose import COCO17, LIMBS, STRIDE, group
from pipeline.pose.openpose_network import Body, FramesToLimbs, Limbs
from tests import stand_ins
from tests.cast import encode, ideal_track, rows
from tests.stand_ins import TORCH, blotches, stir

SIZE = (640, 368)


@pytest.fixture
def reference(monkeypatch):
    """controlnet_aux's OpenPose modules. Importing its package would need a dozen libraries for other models."""
    if not (found := importlib.util.find_spec("controlnet_aux")):
        pytest.skip("controlnet_aux is not installed")
    package = ModuleType("reference")
    package.__path__ = [str(Path(found.origin).with_name("open_pose"))]
    monkeypatch.setitem(sys.modules, "reference", package)
    return lambda name: importlib.import_module(f"reference.{name}")


def crowd():
    """(4, 18, 3) walkers of several sizes, two of whom overlap. They are turned a little, so no joints coincide."""
    people = np.ones((4, 18, 3))
    places = [(90, 190, 300), (300, 180, 260), (345, 200, 280), (540, 120, 200)]
    for person, (x, y, height), frame in zip(people, places, (3, 12, 20, 31), strict=True):
        joints = ideal_track(heading=1.2).keypoints[frame, :, :2]
        joints = (joints - (joints.min(0) + joints.max(0)) / 2) * height / np.ptp(joints[:, 1]) + (x, y)
        person[COCO17, :2], person[1, :2] = joints, joints[SHOULDERS].mean(0)
    return people


def ideal_maps(people):
    """(1, 38, h, w) fields and (1, 19, h, w) heatmaps, as training aims for. Parts of confidence 0 are left out."""
    cells = (np.indices((SIZE[1] // STRIDE, SIZE[0] // STRIDE))[::-1].transpose(1, 2, 0) + 0.5) * STRIDE
    fields, heatmaps = np.zeros((38, *cells.shape[:2])), np.zeros((19, *cells.shape[:2]))
    for person in people:
        distances = np.linalg.norm(cells - person[:, None, None, :2], axis=-1)
        heatmaps[:18] = np.maximum(heatmaps[:18], person[:, 2, None, None] * np.exp(-(distances**2) / 98))
        for start, end, channel in LIMBS:
            span, offsets = person[end, :2] - person[start, :2], cells - person[start, :2]
            nearest = (offsets @ span / (span @ span)).clip(0, 1)[..., None] * span
            on_limb = (np.linalg.norm(offsets - nearest, axis=-1) <= STRIDE) * person[start, 2] * person[end, 2] > 0
            fields[channel : channel + 2, on_limb] = span[:, None] / np.linalg.norm(span)
    return [torch.tensor(maps[None], dtype=torch.float32) for maps in (fields, heatmaps)]


def grouped(people):
    found = group(*(output[0].numpy() for output in Limbs()(*ideal_maps(people))))
    return found[np.argsort(found[:, 1, 0])]


def test_grouping_recovers_several_people_from_ideal_maps():
    people = crowd()
    people[0, [4, 16], 2] = 0  # a hidden wrist and ear
    stray = people[:1] + np.array([110, 0, 0])
    stray[:, 3:, 2] = 0  # three parts are nobody
    found = grouped(np.concatenate([people, stray]))
    assert np.array_equal(found[..., 2] > 0.8, people[..., 2] > 0)
    assert np.abs(found - people)[people[..., 2] > 0, :2].max() < 1
    assert grouped([]).shape == (0, 18, 3)


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_grouping_agrees_with_controlnet_aux(reference, monkeypatch):
    class Ideal(torch.nn.Linear):
        def forward(self, _):
            return ideal_maps(crowd())

    image = np.zeros((*SIZE[::-1], 3), np.uint8)
    monkeypatch.setattr(reference("util"), "padRightDownCorner", lambda *_: (image, [0] * 4))  # it would halve this
    body = object.__new__(reference("body").Body)
    body.model = Ideal(1, 1)
    candidates, people = body(image)
    theirs = candidates[people[:, :18].astype(int), :2] + 0.5
    np.testing.assert_allclose(grouped(crowd())[..., :2], theirs[np.argsort(theirs[:, 1, 0])], atol=1.2)


def test_the_network_agrees_with_controlnet_aux(reference):
    theirs = stir(reference("model").bodypose_model())
    torch.save({name.partition(".")[2]: tensor for name, tensor in theirs.state_dict().items()}, "body.pth")
    body = Body()
    fill(body, read_tensors(Path("body.pth")), Path("body.pth"), "OpenPose")
    ours, image = FramesToLimbs(body), blotches(64, 48)
    ours.limbs.forward = lambda *maps: maps
    with torch.no_grad():
        fields, heatmaps = ours(torch.tensor(image[None]))
        wanted = theirs(torch.tensor(image[None, ..., ::-1].copy()).permute(0, 3, 1, 2) / 256 - 0.5)
    assert wanted[0].std() > 0.01
    torch.testing.assert_close(fields, wanted[0])
    torch.testing.assert_close(heatmaps.relu(), wanted[1])  # that port clips its heatmaps, through a typo


def test_people_go_to_their_own_boxes():
    people = crowd()[:, COCO17].astype(np.float32)
    people[2, 9] = 0
    boxes = np.vstack([bounding_boxes(crowd()[:, COCO17, :2])[[2, 1, 0]], [600, 300, 630, 360]])
    dealt = deal(people, boxes)
    np.testing.assert_array_equal(np.delete(dealt[:3], 9, 1), np.delete(people[[2, 1, 0]], 9, 1))
    assert not dealt[3, :, 2].any() and dealt[0, 9, 2] == 0 and boxes[0, 0] < dealt[0, 9, 0] < boxes[0, 2]
    assert deal(people[:0], boxes).shape == (4, 17, 3)


def test_frames_are_seen_368_high_and_joints_are_scaled_back(monkeypatch):
    def network(frames):
        assert [frame.shape for frame in frames] == [(1, 368, 640, 3)]
        return [[output.numpy() for output in Limbs()(*ideal_maps(crowd()))]]

    monkeypatch.setattr(openpose.runtime, "image_network", lambda *_, **__: network)
    stand_ins.own_folders(monkeypatch)
    Path("body.pth").touch()
    truth = 3 * crowd()[:, COCO17, :2]
    images = [np.zeros((1104, 1911, 3), np.uint8)] * 2
    found = load_estimator("openpose:body.pth")(images, [bounding_boxes(truth)[:0], bounding_boxes(truth)])
    np.testing.assert_allclose(found[..., :2], truth, atol=3)


def test_it_runs_from_extract_and_both_runtimes_agree(ann_frames, ann_skeletons, monkeypatch):
    """On small frames, for speed."""
    stand_ins.own_folders(monkeypatch)
    monkeypatch.setattr(openpose, "HEIGHT", 48)
    torch.save(stir(Body()).state_dict(), "body.pth", _use_new_zipfile_serialization=False)
    [row] = rows("extract", encode("a.mp4", ann_frames[40:43]), "--pose", "openpose:body.pth")
    skeletons = native.load(row["skeletons"])
    assert skeletons.pose.startswith("openpose-own-") and skeletons.tracks[0].keypoints.shape == (3, 17, 3)
    frame = blotches(104, 72)[None]
    [ours], [theirs] = (load_estimator(skeletons.pose, *device)._network([frame]) for device in ([], [TORCH]))
    real = theirs[0][..., 2] > 0
    assert real.sum() > 20 and np.array_equal(ours[0][..., 2] > 0, real) and theirs[1].max() > 0
    np.testing.assert_allclose(ours[0][real], theirs[0][real], atol=0.02)
    np.testing.assert_allclose(ours[1], theirs[1], atol=0.01)
