"""ViTPose, HRNet and the other sizes of YOLO, from weights to a skeleton file."""

import json
import shutil
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch

from gaitmodels.errors import CallError, GaitpipeError
from gaitmodels.formats import native
from gaitmodels.skeleton import body_height
from gaitmodels.training import budget
from gaitmodels.training.recipe import Schedule, TrialSize
from pipeline import catalog, weights
from pipeline.detect import load_detector
from pipeline.detect.yolo import import_ultralytics
from pipeline.people import sizes
from pipeline.pose import hrnet, load_estimator
from pipeline.pose.choice import choose, recall
from tests import stand_ins
from tests.cast import actor, encode, gaitpipe, names, rows, shot
from tests.stand_ins import HALF, TORCH, VITPOSE, blotches, stir

BOXES = np.float32([[60, 30, 150, 260], [-20, 100, 250, 200], [300, 180, 410, 330]])


@pytest.fixture(autouse=True)
def _folders(_own_folder, ann_skeletons, monkeypatch):
    stand_ins.install_vitpose(monkeypatch)


@pytest.fixture
def short_clip(ann_frames):
    return encode("short.mp4", ann_frames[40:44])


def test_the_three_commands_as_typed(videos, ann_clip, monkeypatch):
    brief = {"schedule": Schedule(steps=1), "trial": TrialSize(1, 2)}
    monkeypatch.setattr(budget, "fitted", lambda trainer, *_: replace(trainer.recipe, **brief))  # not five minutes
    shutil.copy(ann_clip, "clip.mp4")
    shutil.copytree(videos, "videos")
    result = gaitpipe("extract", "videos/", "--pose", "vitpose")
    assert result.stdout.count("1 track") == 4 and "no track can be identified" not in result.stderr
    skeletons, truth = native.load("skeletons/vitpose/ann/1.mp4.npz"), shot(actor("ann"), seed=1).joints[0]
    [track] = skeletons.tracks
    errors = np.linalg.norm(track.keypoints[..., :2] - truth[track.frames], axis=-1)
    assert skeletons.pose == "vitpose" and np.median(errors) < 0.03 * np.median(body_height(truth))
    assert "Enrolled 2 people" in gaitpipe("train", "--model", "gaitpt").stdout
    assert "vitpose poses" in gaitpipe("identify", "clip.mp4").stderr
    [answer] = rows("identify", "clip.mp4")
    assert answer["candidates"][0]["name"] == "ann" and answer["identity"] in ("ann", None)


@pytest.mark.parametrize(("experts", "simple", "flip"), [(1, True, False), (3, False, True)])
def test_vitpose_agrees_with_transformers(experts, simple, flip):
    import transformers

    backbone = transformers.VitPoseBackboneConfig(
        hidden_size=32, num_hidden_layers=2, num_attention_heads=2, num_experts=experts, part_features=8
    )
    config = transformers.VitPoseConfig(backbone_config=backbone, num_labels=17, use_simple_decoder=simple)
    stir(transformers.VitPoseForPoseEstimation(config)).save_pretrained("hub")
    transformers.VitPoseImageProcessor().save_pretrained("hub")
    model = transformers.VitPoseForPoseEstimation.from_pretrained("hub")
    processor = transformers.AutoImageProcessor.from_pretrained("hub")

    # At the frame's edge transformers cuts to black, where the makers' OpenCV fades. A black rim hides that.
    image = np.pad(blotches(400, 300), ((1, 1), (1, 1), (0, 0)))
    xywh = [np.hstack([BOXES[:, :2], sizes(BOXES)])]
    pixels, expert = processor(image, boxes=xywh, return_tensors="pt").pixel_values, torch.zeros(3, dtype=int)
    with torch.no_grad():
        outputs = model(pixels, expert)
        if flip:
            outputs.heatmaps = (outputs.heatmaps + model(pixels.flip(3), expert, torch.arange(1, 17).view(8, 2))[0]) / 2
    [found] = processor.post_process_pose_estimation(outputs, xywh)
    points, scores = (np.array([person[key] for person in found]) for key in ("keypoints", "scores"))

    for device in ([], [TORCH]):
        ours = load_estimator(f"vitpose{'+flip' * flip}:hub", *device)([image], [BOXES])
        np.testing.assert_allclose(ours[..., 2], scores.clip(0, 1), atol=2e-3)
        # Random maps have a few ridges, where a grey level of rounding in the crop moves the top.
        errors = np.abs(ours[..., :2] - points)[scores > 0]
        assert np.quantile(errors, 0.95) < 0.02 and errors.max() < 0.5
    assert (scores > 0).mean() > 0.8


def test_half_precision_moves_joints_little(ann_frames, ann_skeletons):
    boxes = list(ann_skeletons.tracks[0].boxes[::9, None, :4])
    full, half = (load_estimator("vitpose", device)(ann_frames[::9], boxes) for device in (TORCH, HALF))
    assert 0 < np.abs(full - half).max() < 0.5


def test_a_gallery_finds_the_users_own_weights_again(videos, ann_clip):
    shutil.copytree(VITPOSE, "mine")
    gaitpipe("enroll", "--name", "ann", videos / "ann" / "1.mp4", "--pose", "mine")
    name = choose("mine").name
    assert name.startswith("vitpose-own-") and choose("vitpose:mine/model.safetensors").name == name
    assert f"{name} poses" in gaitpipe("identify", ann_clip).stderr
    Path("mine").rename("moved")
    assert "models fetch" in gaitpipe("identify", ann_clip, status=1).stderr
    choose("moved")
    assert len(names(ann_clip)) == 1
    Path("moved/preprocessor_config.json").write_text(json.dumps({"image_mean": [0, 0, 0]}))
    assert "have changed" in gaitpipe("identify", ann_clip, status=1).stderr


@pytest.mark.parametrize("name", ["mine", "vitpose:mine", "mmpose:mine.py,mine.py", "../mine-own-0123abcd"])
def test_a_stored_name_is_never_a_path(name):
    shutil.copytree(VITPOSE, "mine")
    Path("mine.py").touch()
    with pytest.raises(CallError, match="There is no pose estimator"):
        recall(name)


def test_every_name_leads_back_to_its_model():
    for text in (*catalog.MODELS, *catalog.ALIASES, "ViTPose+flip", "yolov8m-pose.pt", "mmpose", "mmpose:rtmpose-l"):
        assert recall(choose(text).name) == choose(text)
    assert choose("hrnet").model.files[0].name == "td-hm_hrnet-w32_8xb64-210e_coco-256x192-81c58e40_20220909.pth"
    [file] = choose("hrnet-w48-384-dark").model.files
    assert (file.name, file.sha256) == (
        "td-hm_hrnet-w48_dark-8xb32-210e_coco-384x288-39c3c381_20220916.pth",
        "39c3c381",
    )
    Path(file.name).touch()
    assert choose(file.name).model.options["decoding"] == "dark"


@pytest.mark.parametrize(
    ("pose", "message"),
    [
        ("vitpose-larg", "Is it vitpose-large?"),
        ("yolo11s", "finds no joints"),
        ("openpose+flip", "openpose has no flip test"),
        ("a.pth", "Say which model"),
        ("hrnet:b.pth", "b.pth is not a file"),
        ("blazepose:a.pth", "no weights of your own"),
        ("vitpose:.", "config.json is not a file"),
        ("mmpose:config.py", "CONFIG.py,CHECKPOINT"),
    ],
)
def test_a_wrong_estimator_is_explained(pose, message):
    Path("a.pth").touch()
    assert message in gaitpipe("extract", "a.mp4", "--pose", pose, status=2).stderr


@pytest.mark.parametrize(
    ("file", "old", "new", "message"),
    [
        ("config.json", b'"vitpose"', b'"bert"', "its model type is bert"),
        ("config.json", b'"num_hidden_layers": 3', b'"num_hidden_layers": 4', "not a ViTPose model"),
        ("config.json", b'"hidden_size": 48', b'"hidden_size": 96', "not a ViTPose model"),
        ("model.safetensors", b"{", b"", "not a ViTPose model"),
    ],
)
def test_a_broken_vitpose_is_named(file, old, new, message):
    path = shutil.copytree(VITPOSE, Path("mine")) / file
    path.write_bytes(path.read_bytes().replace(old, new))
    with pytest.raises(GaitpipeError, match=message):
        load_estimator("mine")([blotches(400, 300)], [BOXES])


def test_hrnet_runs_from_a_checkpoint_in_mmposes_layout(short_clip, monkeypatch):
    """With fewer blocks, for speed. `tools/check_mmpose.py` compares the whole network with mmpose's."""
    from timm.models.hrnet import cfg_cls

    for stage in cfg_cls["hrnet_w32"].values():
        if isinstance(stage, dict):
            monkeypatch.setitem(stage, "num_modules", 1)
            monkeypatch.setitem(stage, "num_blocks", (1,) * stage["num_branches"])
    tensors = stir(hrnet.network(32)).state_dict()
    assert "backbone.stage4.0.fuse_layers.0.3.0.weight" in tensors and "head.final_layer.bias" in tensors
    torch.save({"state_dict": tensors, "meta": {"best": np.float32(0.7)}}, "w32.pth")
    [row] = rows("extract", short_clip, "--pose", "hrnet-w32-udp:w32.pth")
    skeletons = native.load(row["skeletons"])
    assert skeletons.pose.startswith("hrnet-w32-udp-own-") and skeletons.tracks[0].keypoints.shape == (4, 17, 3)

    image = blotches(400, 300)
    converted, plain = (load_estimator(skeletons.pose, *device)([image], [BOXES]) for device in ([], [TORCH]))
    assert np.quantile(np.abs(converted - plain), 0.95) < 0.05 and plain[..., 2].any()

    del tensors["backbone.conv2.weight"]
    torch.save({"state_dict": tensors}, "w32.pth")
    assert (
        "it lacks backbone.conv2.weight"
        in rows("extract", short_clip, "--pose", "hrnet:w32.pth", status=1)[0]["message"]
    )


def test_without_mmpose_the_error_says_how_to_get_it(short_clip, monkeypatch):
    Path("mmcv.py").write_text("raise ImportError('no mmcv here')")
    monkeypatch.setenv("PYTHONPATH", str(Path.cwd()))
    for python, cause in ((sys.executable, "no mmcv here"), ("absent/python", "cannot be run")):
        monkeypatch.setenv("GAITPIPE_MMPOSE_PYTHON", python)
        message = gaitpipe("extract", short_clip, "--pose", "mmpose", status=1).stderr
        assert cause in message and "docs/estimators.md" in message and "GAITPIPE_MMPOSE_PYTHON" in message


def test_yolo26_loads_by_name_and_agrees_with_ultralytics():
    import_ultralytics()
    from ultralytics.nn.tasks import PoseModel

    model = PoseModel("yolo26n-pose.yaml", nc=1, verbose=False)
    model.names = {0: "person"}
    torch.save({"model": stir(model)}, weights.models_folder() / "yolo26n-pose.pt")
    model.model[-1].end2end = False
    image = blotches(128, 192)[None]
    with torch.no_grad():
        theirs = model(torch.tensor(image).permute(0, 3, 1, 2) / 255)[0].numpy()
    detector = load_detector("yolo26n-pose", TORCH)
    [[whole]], [[coarse]] = detector._frames([image]), detector._crops([image])
    np.testing.assert_allclose(whole, theirs, atol=0.01)
    np.testing.assert_allclose(coarse, theirs[..., 16 * 24 :], atol=0.01)
    assert load_estimator("yolo26n-pose", TORCH).weights == detector.weights


def test_a_yolo_file_is_an_estimator_if_it_finds_joints(ann_frames, ann_skeletons):
    import_ultralytics()
    from ultralytics.nn.tasks import DetectionModel

    shutil.copy(weights.YOLO.path, "best.pt")
    person = ann_frames[:1], [ann_skeletons.tracks[0].boxes[:1, :4]]
    np.testing.assert_array_equal(load_estimator("best.pt")(*person), load_estimator("yolo")(*person))
    model = DetectionModel("yolo11n.yaml", nc=1, verbose=False)
    model.names = {0: "person"}
    torch.save({"model": model}, "boxes.pt")
    with pytest.raises(GaitpipeError, match="does not find COCO's 17 joints"):
        load_estimator("boxes.pt", TORCH)
