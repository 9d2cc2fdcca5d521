"""Each data set, from a small tree in its own layout."""

import csv
import json
import pickle
import shutil
import zipfile
from pathlib import Path, PurePath

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from gaitmodels.data.clean import Cleaning, clean
from gaitmodels.datasets.labels import label
from gaitmodels.errors import CallError
from gaitmodels.formats import native
from pipeline import datasets
from pipeline.evaluate import evaluate
from pipeline.extract import Extractor
from pipeline.importing import Importer, import_poses
from pipeline.train import train
from tests.cast import NAMES, gaitpipe, ideal, ideal_track, rows
from tests.others import HEADER, laid_out, openpose_frame, save, walker
from tests.trainee import recipe

FRAMES = 40


def walk(person, seed=0):
    return walker(NAMES[person], seed=seed)[:FRAMES]


def crops(folder, joints, name="{:05}_2d_pose.txt", first=1):
    for frame, own in enumerate(joints, first):
        save(Path(folder, name.format(frame)), ",".join(map(str, [311, 480, *own.ravel()])).encode())


def listed(*arguments, **options):
    found = datasets.listing(*arguments, **options)
    return {own.name: (own, found.folder / file) for own, file in zip(found.labels, found.files, strict=True)}


def joints_of(file):
    [track] = native.load(file).tracks
    return track.keypoints


@pytest.fixture
def grew():
    for person in (0, 1):
        for seed, name in enumerate(("4XPn5Z28", "t16VLaQf")):
            crops(f"GREW/train/0000{person + 1}/{name}", walk(2, 2 * person + seed))
            crops(f"GREW/test/gallery/0000{person + 1}/{name}", walk(person, seed))
    crops("GREW/test/probe/01DdvEHX", walk(1, 2))
    crops("GREW/distractor/1/zzzzzzzz", walk(2, 4))
    for name in ("00001.png", "00001_3d_pose.txt", "../4XPn5Z28_gei.png", "../../../probe/emptyOne/00001.png"):
        save(Path("GREW/test/gallery/00001/4XPn5Z28", name), b"1,2")
    return Path("GREW")


def test_grew(grew):
    [result] = rows("evaluate", "--data", grew)
    assert (result["protocol"], result["probes"], result["walks"]) == ("grew", 2, 5)
    assert result["figures"]["rank_1"]["value"] == 1 and result["reasons"] == {"nobody was found": 1}
    assert not list(Path("prepared").glob("*/*train"))  # it imports only what it needs
    with zipfile.ZipFile("reports/grew-1/submission.zip") as archive:
        lines = list(csv.reader(archive.read("submission.csv").decode().splitlines()))
    assert [line[:5] for line in lines[1:]] == [["01DdvEHX", *"2211"], ["emptyOne", *"0000"]]
    written = [path for folder in ("prepared", "reports") for path in Path(folder).rglob("*") if path.is_file()]
    assert {path.stat().st_mode & 0o777 for path in written} == {0o600}
    assert evaluate(grew, protocol="grew-distractors").figures["rank_1"].chance == pytest.approx(1 / 3)

    # GaitPT divides by the height of the first crop.
    [track] = native.load(listed(grew)["00001/4XPn5Z28"][1]).tracks
    [stretch] = clean(track, None, Cleaning(divide_by="height", repair_swaps=False)).stretches
    assert stretch[..., :2] == pytest.approx(walk(0)[..., :2] / 480, abs=1e-5)


def test_grews_training_and_test_ids_are_different_people(grew):
    run = train(grew, protocol="grew", recipe=recipe(schedule={"steps": 1}), unlabelled=True).folder
    assert json.loads((run / "run.json").read_text())["identities"] == ["grew/00001train", "grew/00002train"]
    assert evaluate(grew, run).people == 2
    gaitpipe("import", "grew", grew / "test/probe", "--out", "probes")
    crops("more/probe/anotherP", walk(0, 3))
    gaitpipe("import", "grew", "more", "--out", "probes")
    with pytest.raises(CallError, match="trained on the test people: 00001, 00002"):
        evaluate(grew, train("probes", recipe="r.yaml").folder)  # the withheld probes are theirs


def test_sources_are_read_again_only_when_they_change(grew, monkeypatch):
    crops(broken := grew / "test/gallery/00003/brokenAa", np.ones((2, 5)))
    assert "7 values, and not 53" in gaitpipe("evaluate", "--data", grew, status=1).stderr
    with monkeypatch.context() as patch:
        patch.setattr(Importer, "convert", None)
        assert len(datasets.listing(grew, "grew", "test").faults) == 1
    shutil.rmtree(broken)
    shutil.rmtree(grew / "test/probe")
    crops(grew / "test/gallery/00001/4XPn5Z28", walk(2))
    found = listed(grew, "grew", "test")
    assert len(found) == 4 and joints_of(found["00001/4XPn5Z28"][1])[..., :2] == pytest.approx(walk(2)[..., :2] / 2)
    monkeypatch.setattr(Importer, "__call__", None)
    assert listed(grew, "grew", "test") == found


def test_gait3d():
    for subject, person, count in (("0000", 2, 1), ("0007", 0, 2), ("0002", 1, 3)):
        for seed in range(count):
            path = f"{subject}/camid3_videoid2/seq{seed}"
            crops(f"Gait3D/2D_Poses/{path}", walk(person, seed), "human_crop_f{}.txt", 9980)
            save(f"Gait3D/2D_Silhouettes/{path}/human_crop_f1.png", b"")
    assert "Gait3D.json" in gaitpipe("evaluate", "--data", "Gait3D", status=2).stderr
    probes = ["0007-camid3_videoid2-seq1", "0002-camid3_videoid2-seq0"]
    save("Gait3D/Gait3D.json", {"TRAIN_SET": ["0000"], "TEST_SET": ["0002", "0007"], "PROBE_SET": probes})
    for folder in ("Gait3D", "Gait3D/2D_Poses"):
        found = listed(folder)
        assert [own.split for own, _ in found.values()] == ["train", "probe", "test", "test", "test", "probe"]
        assert joints_of(found["0000/camid3_videoid2/seq0"][1])[..., :2] == pytest.approx(walk(2)[..., :2] / 2)
    result = evaluate("Gait3D")
    assert (result.probes, result.walks, result.figures["map"].value) == (2, 5, 1)
    for content, cause in (({"TRAIN_SET": [0]}, "lacks 'TEST_SET'"), ({"TRAIN_SET": ["a"], "TEST_SET": ["a"]}, "both")):
        words = "import", "gait3d", "Gait3D", "--out", "out", "--partition", save("bad.json", content)
        assert cause in gaitpipe(*words, status=2).stderr


def test_oumvlp():
    for subject, person in (("00001", 2), ("00002", 0), ("10307", 1)):
        for seed, take in enumerate(("000_00", "015_01")):
            for frame, joints in enumerate(walk(person, seed), 21):
                people = [] if frame == 30 else [joints * 0.3, joints][frame % 2 :]  # a ghost comes first
                save(f"OU/alphapose/{subject}/{take}/{frame:04}_keypoint.json", openpose_frame(people, 18))
    save("OU/openpose/00002/000_00/0021_keypoint.json", openpose_frame([], 18))
    assert "--pose alphapose or --pose openpose" in gaitpipe("evaluate", "--data", "OU", status=2).stderr
    found = listed("OU", pose="alphapose")
    own, file = found["00001/01/015"]
    assert (own.subject, own.condition, own.view, own.split) == ("00001", "01", "015", "train")
    assert joints_of(file) == pytest.approx(np.delete(walk(2, 1), 9, 0))
    result = evaluate("OU/alphapose")
    assert (result.pose, result.people, result.matrix) == ("oumvlp-alphapose", 2, {"": {"000": {"015": 1}}})


@pytest.mark.parametrize("shuffled", [True, False])
def test_densegait(shuffled):
    recovering = [0, 17, 5, 7, 9, 6, 8, 10, 11, 13, 15, 12, 14, 16, 1, 2, 3, 4]
    truth = [(walk(number % 3, number) - (500, 500, 0)) / (100, 100, 1) for number in range(3)]
    for number, joints in enumerate(truth):
        stored = laid_out(joints, 18)
        if shuffled:
            stored[:, recovering] = np.concatenate([joints, stored[:, 1:2]], 1)
        np.save(save(f"dense/tracks/{number}.npy", b""), stored * (1, -1 if shuffled else 1, 1))
    lines = ["track_id,file_name,Female", *(f"{number},dense/tracks/{number}.npy,0.5" for number in range(4))]
    save("dense/annotations.csv", "\n".join(lines).encode())
    results = import_poses("densegait", "dense", "out")
    assert [result.status for result in results] == ["ok"] * 3 + ["partial"] and "3.npy" in results[3].message
    assert joints_of("out/1.npz") == pytest.approx(truth[1], abs=1e-5)
    assert "no identities" in gaitpipe("evaluate", "--data", "dense", status=2).stderr
    if shuffled:
        run = train("dense", protocol="densegait", recipe=recipe(schedule={"steps": 1})).folder
        assert json.loads((run / "run.json").read_text())["trained_on"] == ["0.npz", "1.npz", "2.npz"]
    save("dense/annotations.csv", b"track_id,file_name\n0,../elsewhere.npy")
    assert "line 2 names no track" in import_poses("densegait", "dense", "out")[0].message


CASIA = {
    f"{subject}-{condition}-{view}": (person, seed)
    for subject, person in (("074", 2), ("075", 0), ("124", 1))
    for seed, (condition, view) in enumerate((("nm-01", "090"), ("cl-02", "072")))
}


@pytest.mark.parametrize("form", ["csv", "tree", "openpose"])
def test_casia_b_from_pose_files(form):
    lines = [HEADER]
    for name, own in CASIA.items():
        subject, condition, view = name[:3], name[4:9], name[10:]
        for frame, joints in enumerate(walk(*own), 1):
            lines.append([f"./{name}/{frame:06}.jpg", *map(str, joints.ravel())])
            if form == "openpose":
                save(f"json/{name}_{frame:012}_keypoints.json", openpose_frame([joints]))
        save(f"tree/{subject}/{condition}/{view}/{view}.pkl", pickle.dumps(walk(*own)))
    save("csv/poses.csv", "\n".join(map(",".join, lines)).encode())
    if form == "openpose":
        gaitpipe("import", form, "json", "--out", form)
    result = evaluate(form)
    assert (result.protocol, result.walks, result.matrix) == ("casia-b", 4, {"CL": {"072": {"090": 1}}})
    assert list(listed(form, "casia-b", "train")) == ["074/cl-02/072", "074/nm-01/090"]
    assert "is for FVG" in gaitpipe("evaluate", "--data", form, "--protocol", "fvg", status=2).stderr


def test_casia_b_from_its_videos(videos):
    Path("casia").mkdir()
    for name, (person, seed) in CASIA.items():
        shutil.copy(videos / f"{NAMES[person % 2]}/{seed + 1}.mp4", f"casia/{name}.avi")
    save("casia/075-bkgrd-090.avi", b"never read")
    save("casia/.simulated", b"")
    result = evaluate("casia", protocol="casia-b-gaitpt")
    assert (result.pose, result.walks, result.matrix) == ("blazepose", 4, {"CL": {"072": {"090": 1}}})
    [folder] = Path("prepared").glob("casia-*/blazepose")
    assert len(list(folder.glob("*.npz"))) == 4 and result.simulated and datasets.listing(folder).simulated


def test_fvg_from_its_frames(monkeypatch):
    takes = {
        "session1/136_02": 2,
        "session1/140_02": 0,
        "session2/226_02": 1,
        "session3/140_05": 0,
        "session2/226_12": 1,
    }
    for name in takes:
        for frame in range(5):
            save(f"FVG/{name}/{frame:05}.png", cv2.imencode(".png", np.zeros((8, 8, 3), np.uint8))[1].tobytes())

    def extract(self, path, cancel, **options):
        assert self.fps == 15
        tracks = [ideal_track(NAMES[takes[path.relative_to("FVG").as_posix()]], seed=int(path.name[-2:]))]
        return ideal(*tracks, *[ideal_track("cat", seconds=2)] * path.name.endswith("12"))  # someone passes by

    monkeypatch.setattr(Extractor, "__call__", extract)
    result = evaluate("FVG")
    assert result.walks == 4 and {name: own.value for name, own in result.conditions.items()} == {"CBG": 1, "ALL": 1}


@pytest.mark.parametrize(
    ("file", "labels", "expected"),
    [
        ("00001train/00/4XPn5Z28.npz", ("00001train", "00", "4XPn5Z28"), ("grew", "00001train/4XPn5Z28", "train")),
        ("00001/02/t16VLaQf.npz", ("00001", "02", "t16VLaQf"), ("grew", "00001/t16VLaQf", "test")),
        ("x.npz", ("0002", "camid3_videoid2", "seq0"), ("gait3d", "0002/camid3_videoid2/seq0", "")),
        ("x.npz", ("00002", "01", "195"), ("oumvlp", "00002/01/195", "")),
        ("001-NM-01-090/alphapose-results.npz", (), ("casia-b", "001/nm-01/090", "")),
        ("ann/monday/1.mp4.npz", ("bob", "", "090"), ("", "ann/monday/1.mp4", "")),
    ],
)
def test_a_trees_labels_tell_its_data_set(file, labels, expected):
    own = label(PurePath(file), dict(zip(("subject", "condition", "view"), labels, strict=False)))
    assert (own.dataset, own.name, own.split) == expected


def test_a_persons_video_is_not_taken_for_fvgs_frames():
    files = ("ann/session1/001_01.mp4.npz", "FVG/session1/001_01.npz", "session1/001_01.mp4.npz")
    assert [label(PurePath(file)).subject for file in files] == ["ann", "001", "001"]


def test_a_probe_of_a_tree_cannot_put_a_formula_into_the_submission():
    names = [label(PurePath(f"probe-{name}.npz"), {"split": "probe"}) for name in ("etaGVnWf", "=1+1")]
    assert [(own.dataset, own.name) for own in names] == [("grew", "probe/etaGVnWf"), ("", "probe-=1+1")]


@given(st.text(min_size=1), st.dictionaries(st.sampled_from(["dataset", "subject", "view", "split"]), st.text()))
def test_any_name_has_a_label(name, labels):
    assert "/" in label(PurePath(name), labels).identity
