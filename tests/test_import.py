import json
import os
import pickle
import re
import shlex
import unicodedata
from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays

from gaitmodels.errors import CallError, GaitpipeError
from gaitmodels.formats import foreign, native, pickles
from gaitmodels.formats.joints import ORDERS
from gaitmodels.formats.numbering import series
from pipeline.exporting import export
from pipeline.importing import import_poses
from tests import others
from tests.cast import gaitpipe, ideal, ideal_track, names, rows
from tests.others import imported, laid_out, lines, refusal, save, walker


def alone(count=6, name="ann", **options):
    return [[joints] for joints in walker(name, **options)[:count]]


def array_file(array, name="walk.npy"):
    np.savez(name, keypoints=array, other=[1]) if name.endswith(".npz") else np.save(name, array)
    return name


def by_image(key="people", joints="pose_keypoints_2d"):
    people = ([{joints: laid_out(own, 18).ravel().tolist()}] for [own] in alone())
    return {f"{number}.jpg": {"version": "AlphaPose v0.3", key: own} for number, own in enumerate(people)}


#: Six frames of one walker, in each form.
SAMPLES = {
    "openpose 18": lambda: others.openpose("in", alone(), 18),
    "openpose 25": lambda: others.openpose("in", alone(), 25),
    "openpose bare numbers": lambda: others.openpose("in", alone(), 18, "{:04}_keypoint.json"),
    "alphapose 17": lambda: save("a.json", others.results(alone(), idx=lambda _: 1)),
    "alphapose 26": lambda: save("a.json", others.results(alone(), 26, idx=lambda _: 1.0)),
    "alphapose open": lambda: save("a.json", by_image()),
    "alphapose cmu": lambda: save("a.json", by_image("bodies", "joints")),
    "coco 17": lambda: save("a.json", others.results(alone(), image=None)),
    "coco in UTF-16": lambda: save("a.json", json.dumps(others.results(alone(), image=None)).encode("utf-16")),
    "mmpose 133": lambda: save("a.json", others.mmpose(alone(), 133)),
    "mmpose demo": lambda: save("a.json", {"meta_info": {}, "instance_info": others.mmpose(alone(), first=1)}),
    "gaitgraph 17": lambda: lines("a.csv", others.gaitgraph({"001-nm-01-090": walker()[:6]})),
    "opengait array": lambda: others.opengait("in", "001/nm-01/090", walker()[:6].astype(float)).parents[3],
    "fastposegait list": lambda: others.opengait("in", "001/nm-01/090", list(walker()[:6])).parents[3],
    "numpy npy": lambda: array_file(walker()[:6]),
    "numpy without confidence": lambda: array_file(walker()[None, :6, :, :2]),
    "numpy flat npz": lambda: array_file(walker()[:6].reshape(6, 51), "walk.npz"),
}


@pytest.mark.parametrize("sample", SAMPLES)
def test_every_joint_lands_in_its_place(sample):
    name = sample.split()[0]
    [skeletons] = imported(name, SAMPLES[sample]()).values()
    [track] = skeletons.tracks
    np.testing.assert_array_equal(track.keypoints, walker()[:6])
    assert (track.id, track.frames.tolist(), skeletons.pose) == (1, list(range(6)), f"imported-{name}")
    assert (track.boxes[:, None, :2] < track.keypoints[..., :2]).all() and track.boxes[:, 4].max() <= 1
    assert (track.boxes[:, None, 2:4] > track.keypoints[..., :2]).all()


@pytest.mark.parametrize("name", ["openpose", "alphapose", "mmpose", "gaitgraph", "opengait", "numpy", "csv"])
def test_a_wrong_format_is_named_with_what_was_expected(name):
    for sample in ("openpose 25", "alphapose 17", "mmpose 133", "gaitgraph 17", "opengait array", "numpy npy"):
        source = Path(SAMPLES[sample]())
        if source.is_dir():
            source = next(source.rglob("*.pkl" if "opengait" in sample else "*.json"))
        maker = sample.split()[0]
        if maker != name and (name, maker) != ("numpy", "opengait"):
            message = refusal(name, source)
            assert f"{source} is not {foreign.FORMATS[name].title}" in message
            assert foreign.FORMATS[name].layout in message
            assert source.suffix not in foreign.FORMATS[name].suffixes or f"gaitpipe import {maker}" in message


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("coco", {"images": [], "annotations": []}, "annotations"),
        ("coco", [{"image_id": 1, "bbox": [0, 0, 1, 1]}], "lacks 'keypoints'"),
        ("coco", [{"image_id": -1, "keypoints": [1] * 51}], "neither a frame number"),
        ("coco", [{"image_id": 1, "keypoints": [1e9] * 51}], "no pixel"),
        ("alphapose", [{"image_id": "0.jpg", "keypoints": [1] * 63}], "21 joints"),
        ("alphapose", [{"image_id": n, "keypoints": [9] * 51} for n in ("a.jpg", "b.jpg")], "numbered frames"),
        ("openpose", {"people": [{"pose_keypoints_2d": [1] * 45}]}, "15 joints"),
        ("mmpose", b'[{"frame_id": 0, "inst', "cut short"),
        ("mmpose", b"[" * 100_000, "not mmpose JSON"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_the_cause_is_given(name, content, cause):
    assert re.search(f"a.json.*{cause}", refusal(name, save("a.json", content)))


class Trap:
    def __reduce__(self):
        return os.mkdir, ("sprung",)


@pytest.mark.parametrize("protocol", [0, 2, 5])
def test_a_pickle_that_holds_code_is_refused(protocol):
    hidden = np.array([Trap()], object)
    after = pickle.dumps(walker(), protocol) + pickle.dumps(Trap(), protocol)
    for data in (pickle.dumps(Trap(), protocol), pickle.dumps(hidden, protocol), after):
        assert re.search("090.pkl.*holds code.*mkdir", refusal("opengait", save("in/1/a/090/090.pkl", data).parents[3]))
    assert "may be code" in refusal("numpy", array_file(hidden))
    assert "does not hold numbers" in refusal("numpy", save("a.pkl", pickle.dumps(np.array([1], object), protocol)))
    assert not Path("sprung").exists()


@given(
    arrays(st.sampled_from(["<f2", "<f4", ">f8", "<i8", "u1"]), array_shapes(min_dims=3, max_dims=3, min_side=0)),
    st.permutations(range(3)),
    st.integers(0, pickle.HIGHEST_PROTOCOL),
)
def test_pickled_arrays_are_read_as_numpy_reads_them(array, axes, protocol):
    [found] = pickles.objects(pickle.dumps(array.transpose(axes), protocol))
    np.testing.assert_array_equal(pickles.array(found), array.transpose(axes))


JUNK = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=3),
    lambda inner: st.lists(inner, max_size=5) | st.dictionaries(st.text(max_size=2), inner, max_size=2),
    max_leaves=5,
)


def survives(name, data):
    """Either a message that names the file, or a sound skeleton file."""
    with TemporaryDirectory() as folder:
        source = save(Path(folder, f"a_1{foreign.FORMATS[name].suffixes[0]}"), data)
        for result in import_poses(name, source, Path(folder, "out")):
            if result.status == "failed":
                assert str(source) in result.message
            else:
                tracks = native.load(result.skeletons).tracks
                assert all(np.isfinite(track.keypoints).all() and np.isfinite(track.boxes).all() for track in tracks)


def exported(name):
    native.save(ideal(ideal_track(seconds=0.12)), "ours.npz")
    export("ours.npz", name, "ours")
    return (Path("ours") if Path("ours").is_file() else min(Path("ours").rglob("*.*"))).read_bytes()


@pytest.mark.filterwarnings("ignore:overflow encountered in cast")
@pytest.mark.parametrize("name", ["openpose", "alphapose", "coco", "mmpose"])
def test_any_value_anywhere_gives_tracks_or_a_message(name):
    theirs = {"alphapose": others.results(alone(3), idx=lambda _: 1), "mmpose": others.mmpose(alone(3))}
    sample = json.dumps(theirs[name]) if name in theirs else exported(name)

    @given(st.data())
    def check(data):
        holder, key = (root := [json.loads(sample)]), 0
        for _ in range(data.draw(st.integers(1, 6))):
            if isinstance(inner := holder[key], list | dict) and inner:
                holder, key = inner, data.draw(st.sampled_from(list(inner) if isinstance(inner, dict) else [0, -1]))
        holder[key] = data.draw(JUNK)
        survives(name, root[0])

    check()


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("name", ["opengait", "numpy", "csv", "gaitgraph", "mmpose"])
def test_any_damage_gives_tracks_or_a_message(name):
    theirs = {"numpy": "numpy npy", "gaitgraph": "gaitgraph 17", "mmpose": "mmpose demo"}
    sample = Path(SAMPLES[theirs[name]]()).read_bytes() if name in theirs else exported(name)

    @given(st.integers(0, len(sample)), st.binary(max_size=3), st.integers(0, 3))
    def check(place, new, removed):
        survives(name, sample[:place] + new + sample[place + removed :])

    check()


def test_any_damage_to_an_archives_listing_gives_tracks_or_a_message():
    np.savez("a.npz", walker()[:2])
    sample = Path("a.npz").read_bytes()
    for place, value in product(range(sample.index(b"PK\1\2"), len(sample)), (1, 12, 14)):  # a password, bzip2, LZMA
        survives("numpy", sample[:place] + bytes([value]) + sample[place + 1 :])


@pytest.mark.filterwarnings("ignore")
@given(st.sampled_from(["grew", "densegait", "array", "partition"]), st.floats(0, 1), st.binary(max_size=3))
def test_any_damage_to_a_data_sets_file_gives_tracks_or_a_message(kind, share, new):
    with TemporaryDirectory() as folder:
        line = ",".join(map(str, [311, 480, *walker()[0].ravel()])).encode()
        files = {
            "grew": save(Path(folder, "train/00001/4XPn5Z28/00001_2d_pose.txt"), line),
            "densegait": lines(Path(folder, "d/annotations.csv"), ["track_id,file_name", "0,0.npy", "1,1.npy"]),
            "array": Path(folder, "0.npy"),
            "partition": save(Path(folder, "p.json"), {"TRAIN_SET": ["00001train"], "TEST_SET": ["2"]}),
        }
        for number in "01":
            np.save(Path(folder, number), laid_out(walker()[:1], 18))
        data = files[kind].read_bytes()
        place = round(share * min(len(data), 128))
        files[kind].write_bytes(data[:place] + new + data[place + len(new) :])
        name = "grew" if kind in ("grew", "partition") else "densegait"
        try:
            results = import_poses(name, folder, Path(folder, "out"), partition=files["partition"])
        except CallError as error:
            assert kind == "partition" and "p.json" in str(error)
            return
        assert all(native.load(own.skeletons) if own.skeletons else files[kind].name in own.message for own in results)
        assert kind != "array" or results[1].status == "ok"


@given(st.sets(st.integers(0, 10**6), min_size=2), st.sampled_from(["{}", "f{:04}", "cam2_{}_v1", "001-nm-01-090-{}"]))
def test_the_number_that_varies_is_the_frame(numbers, name):
    [members] = series(map(name.format, numbers)).values()
    assert members == [(number, name.format(number)) for number in sorted(numbers)]


@settings(max_examples=15)
@given(st.integers(0, 1000), st.sampled_from([1, 2, 3]), st.integers(0, 12))
def test_no_track_holds_two_people(seed, step, hidden):
    """Three cross at a shaky estimator's mercy, at 25 to 8 frames a second, and one is hidden for a while."""
    rng = np.random.default_rng(seed)
    walks = np.stack([walker("ann"), walker("bob", back=True), walker("cat", shift=(-70, 5))], 1)
    walks[..., :2] += rng.normal(0, 2, walks[..., :2].shape)
    walks[..., 2] = np.float32([0.7, 0.8, 0.9])[:, None] * (rng.random(walks.shape[:-1]) > 0.05)
    frames = {f: rng.permutation(walks[f, int(10 <= f < 10 + hidden) :]) for f in range(0, len(walks), step)}
    with TemporaryDirectory() as folder:
        [result] = import_poses("coco", save(Path(folder, "a.json"), others.results(frames)), folder)
        tracks = native.load(result.skeletons).tracks
    assert [len(set(track.keypoints[..., 2].max(1))) for track in tracks] == [1, 1, 1]
    assert sum(len(track.frames) for track in tracks) == sum(map(len, frames.values()))


def test_own_ids_are_kept_unless_retracked():
    frames = [[ann, bob] for ann, bob in zip(walker()[:6], walker("bob", shift=(0, 250)), strict=False)]
    source = save("a.json", others.results(frames, idx=lambda place: 7 - 4 * place))
    assert [track.id for track in imported("alphapose", source)["a"].tracks] == [3, 7]
    assert [track.id for track in imported("alphapose", source, "--retrack", out="again")["a"].tracks] == [1, 2]


def test_ids_that_cannot_be_kept_are_told():
    entries = others.results([[ann, ann + 200] for ann in walker()[:6]], idx=lambda place: place + 1)
    [result] = import_poses("alphapose", save("a.json", [*entries, entries[0]]), "out")
    assert "tracked again" in result.message


def test_people_who_pass_in_turn_do_not_count_as_wearing_the_same():
    passes = [walker(name, seed=seed) for seed, name in enumerate(("ann", "ann", "bob", "bob"))]
    frames = {200 * number + frame: [own] for number, walk in enumerate(passes) for frame, own in enumerate(walk)}
    skeletons = imported("coco", save("a.json", others.results(frames)), "--pose", "blazepose")["a"]
    assert len({track.outfit for track in skeletons.tracks}) == 4
    assert "different people" in gaitpipe("enroll", "--name", "ann", "out/a.npz", status=1).stderr


def test_several_videos_in_one_place_stay_apart():
    for name in ("1_{:012}_keypoints.json", "2_{:012}_keypoints.json", "2_{:012}_keypoints_1.json"):
        others.openpose("in/ann", alone(), name=name)
    assert list(imported("openpose", "in")) == ["ann/1", "ann/2", "ann/2_1"]
    entries = [entry for image in ("x/left_{}.jpg", "x/right_{}.jpg") for entry in others.results(alone(), image=image)]
    assert list(imported("coco", save("a.json", entries), out="coco")) == ["a-x-left", "a-x-right"]


def test_a_broken_frame_is_a_gap_and_a_broken_file_stops_no_other():
    others.openpose("in/ann", alone())
    save("in/ann/walk_000000000003_keypoints.json", b'{"version": 1.3, "peo')
    save("in/ann/._walk_000000000004_keypoints.json", b"\0")
    save("in/ann/settings.json", {"model": "BODY_25"})
    other, walk = rows("import", "openpose", "in", "--out", "out", status=1)
    assert (walk["status"], other["status"]) == ("partial", "failed") and "3_keypoints.json" in walk["message"]
    assert native.load(walk["skeletons"]).tracks[0].frames.tolist() == [0, 1, 2, 4, 5]


@pytest.mark.parametrize("low", [0, -1])
def test_shares_of_the_picture_need_its_size(low):
    shares = walker()[:6] / (1000, 800, 1) * (1 - low, 1 - low, 1) + (low, low, 0)
    others.openpose("in", shares[:, None])
    assert "--size" in refusal("openpose", "in")
    skeletons = imported("openpose", "in", "--size", "1000x800")["walk"]
    np.testing.assert_allclose(skeletons.tracks[0].keypoints, walker()[:6], atol=1e-3)
    assert skeletons.size == (1000, 800)


@pytest.mark.parametrize("name", ["csv", "coco"])
def test_shares_are_not_taken_for_pixels_in_other_formats(name):
    shares = walker()[:6] / (1000, 800, 1)
    table = (",".join(map(str, [frame, "mediapipe", *own.ravel()])) for frame, own in enumerate(shares))
    lines("a.csv", [",".join(["frame", "pose", *others.HEADER[1:]]), *table])
    source = "a.csv" if name == "csv" else save("a.json", others.results(shares[:, None]))
    assert "--size" in refusal(name, source)
    [track] = imported(name, source, "--size", "1000x800")["a"].tracks
    np.testing.assert_allclose(track.keypoints, walker()[:6], atol=1e-3)


def test_depths_are_not_taken_for_confidences():
    joints = walker()[:6]
    joints[:, :5] = -1
    assert imported("numpy", array_file(joints))["walk"].tracks[0].keypoints[0, :, 2].sum() == 12
    joints[..., 2] = np.linspace(-0.3, 0.3, 17)
    assert "no confidences" in refusal("numpy", array_file(joints))


@pytest.mark.parametrize("image", ["frame.{:04}", "a.mp4_{}", "a.{}.JPG"])
def test_a_frame_number_after_a_dot_is_no_extension(image):
    [track] = imported("coco", save("a.json", others.results(alone(), image=image)))["a"].tracks
    assert track.frames.tolist() == list(range(6))


def test_mmpose_poses_of_the_whole_picture_are_left_out():
    frames = others.mmpose(alone())
    frames[2]["instances"][0] |= {"bbox": [[0, 0, 1000, 1000]], "bbox_score": 1.0}
    [row] = rows("import", "mmpose", save("a.json", frames), "--out", "out")
    assert "1 of 6" in row["message"] and 2 not in native.load(row["skeletons"]).tracks[0].frames
    assert any(2 in track.frames for track in imported("mmpose", "a.json", "--crops", out="crops")["a"].tracks)


def test_any_order_can_be_given_by_its_indices():
    array_file(np.pad(walker()[:6, ::-1], ((0, 0), (0, 3), (0, 0))))
    [track] = imported("numpy", "walk.npy", "--joints", ",".join(map(str, range(16, -1, -1))))["walk"].tracks
    np.testing.assert_array_equal(track.keypoints, walker()[:6])
    assert "20 joints" in refusal("numpy", "walk.npy", "--joints", "body25")


def test_gaitgraph_walks_land_under_their_subjects():
    header, *body = others.gaitgraph({"075-nm-01-090": walker()[:6], "076-cl-02-180": walker("bob")[:6]})
    body[2] = body[2][:40]
    lines("casia-b_pose_test.csv", [header, *reversed(body)])
    found = imported("gaitgraph", "casia-b_pose_test.csv")
    assert list(found) == ["075/075-nm-01-090", "076/076-cl-02-180"]
    cut, whole = found.values()
    assert whole.labels == {"subject": "076", "condition": "cl-02", "view": "180", "split": "test"}
    assert cut.tracks[0].frames.tolist() == [0, 1, 3, 4, 5] and cut.damage.startswith("line 11 ") and not whole.damage


def test_gaitgraph_files_may_repeat_a_walk_and_name_its_person():
    header, *body = others.gaitgraph({"4XPn5Z28": walker()[:6]})
    for name in ("train", "train_valid"):
        lines(f"in/{name}.csv", [f"identity,{header}", *(f"../00007,{line}" for line in body)])
    [(name, skeletons)] = imported("gaitgraph", "in").items()
    assert (name, skeletons.labels) == ("_._00007/4XPn5Z28", {"subject": "../00007", "split": "train"})


def test_gaitgraph_walks_of_one_name_in_two_folders_stay_apart():
    source = lines("a.csv", others.gaitgraph({"ann/walk": walker()[:6], "bob/walk": walker("bob")[:6]}))
    assert list(imported("gaitgraph", source)) == ["ann/walk", "bob/walk"]
    header, *body = others.gaitgraph({"x/cat/monday/seq0": walker()[:6], "tuesday/seq0": walker()[6:12]})
    source = lines("b.csv", [f"identity,{header}", *(f"cat,{line}" for line in body)])
    assert {"cat/monday/seq0", "cat/tuesday/seq0"} <= set(imported("gaitgraph", source))


def test_a_date_names_nobody_and_an_accent_is_one_letter():
    walks = {"ann/2024-01-15-1": walker()[:6], "zoë/a": walker("bob")[:6]}
    *first, last = others.gaitgraph(walks)
    found = imported("gaitgraph", lines("a.csv", [*first, unicodedata.normalize("NFD", last)]))
    assert {name: (len(own.tracks[0].frames), own.labels) for name, own in found.items()} == dict.fromkeys(
        walks, (6, {})
    )


@pytest.mark.parametrize(("frame", "number"), [("1,000", "1.5"), ("1.000", "1,5")])
def test_a_mark_for_thousands_is_not_taken_for_decimals(frame, number):
    source = lines("a.csv", [";".join(["frame", *others.HEADER[1:]]), ";".join([frame, *[number] * 51])])
    assert "line 2 has" in refusal("csv", source)


@pytest.mark.parametrize(
    "change",
    [
        lambda text: "\ufeffPoses\r\n\r\n" + text.replace("\n", ",,\r\n,,\r\n"),
        lambda text: re.sub(r"(\d)\.(\d)", r"\1,\2", text.replace(",", ";")),
        lambda text: re.sub(r"[^,\n]+", r'"\g<0>"', text.upper()).replace(",", "\t").replace("-NM-", "-nm-"),
        lambda text: text.replace(",", ", ").replace("/", "\\"),
    ],
)
def test_a_csv_reads_the_same_from_a_spreadsheet(change):
    source = SAMPLES["gaitgraph 17"]()
    source.write_bytes(change(source.read_text()).encode())
    skeletons = imported("gaitgraph", source)["001/001-nm-01-090"]
    np.testing.assert_array_equal(skeletons.tracks[0].keypoints, walker()[:6])


def test_a_tree_keeps_its_labels_and_its_probes_have_no_name():
    for place in ("001/nm-01/090", "probe/03/4XPn5Z28", "probe/9aBc1234"):
        others.opengait("data/tree", place, walker()[:6])
    assert {name: own.labels for name, own in imported("opengait", "data/tree").items()} == {
        "001/nm-01/090": {"subject": "001", "condition": "nm-01", "view": "090"},
        "probe-4XPn5Z28": {"split": "probe"},
        "probe-9aBc1234": {"split": "probe"},
    }
    Path("data/tree/probe/9aBc1234/9aBc1234.pkl").unlink()
    for wrong in ("data", "data/tree/001"):  # these would give the walk to "tree" or to "nm-01"
        assert f"root, which may be {Path('data/tree').absolute()}," in refusal("opengait", wrong)


def test_imports_can_be_enrolled_and_identified():
    for person in ("ann", "bob"):
        for seed in (0, 1):
            save(f"in/{person}/{seed}.json", others.results(alone(75, person, seed=seed)))
    imported("coco", "in", "--pose", "hrnet-w32", "--size", "1000x1000")
    assert [(row["name"], row["status"]) for row in rows("enroll", "out")] == [("ann", "ok")] * 2 + [("bob", "ok")] * 2
    others.openpose("probe", alone(75, "bob", seed=2))
    imported("openpose", "probe", "--pose", "hrnet-w32", out="same")
    assert names("same") == ["bob"]
    imported("openpose", "probe", out="other")
    assert "cannot be compared" in gaitpipe("identify", "other", status=1).stderr


def test_the_assumed_rate_is_told():
    source = SAMPLES["coco 17"]()
    assert "25 a second is assumed" in gaitpipe("import", "coco", source, "--out", "a").stderr
    assert not gaitpipe("import", "coco", source, "--out", "b", "--fps", 30).stderr
    assert [native.load(f"{out}/a.npz").tracks[0].end for out in "ab"] == [5 / 25, 5 / 30]


def test_nothing_is_replaced_unasked():
    def run(*more, status=0):
        [row] = rows("import", "numpy", "in", "--out", "in/out", *more, status=status)
        return row["message"] or row["status"]

    Path("in").mkdir()
    array_file(walker(), "in/walk.npy")
    assert (run(), run()) == ("ok", "cached")
    before = Path("in/out/walk.npz").read_bytes()
    assert "other settings (fps). Pass --force" in run("--fps", 30, status=1)
    array_file(walker("bob"), "in/walk.npy")
    assert "other skeletons" in run(status=1) and Path("in/out/walk.npz").read_bytes() == before
    assert run("--force") == "ok" and Path("in/out/walk.npz").read_bytes() != before


def test_not_even_force_loses_an_input_or_an_earlier_source():
    Path("in").mkdir()
    array_file(walker(), "in/walk.npy")
    before = Path(array_file(walker("bob"), "in/walk.npz")).read_bytes()
    first, second = rows("import", "numpy", "in", "--out", "out", "--force", status=1)
    assert first["status"] == "ok" and "is taken by other poses of" in second["message"]
    assert "is in the way" in gaitpipe("import", "numpy", "in", "--out", "in", "--force", status=1).stderr
    assert Path("in/walk.npz").read_bytes() == before
    assert "a skeleton file already" in refusal("numpy", "out")


@pytest.mark.parametrize("wrong", ["mot", "coco --fps nan", "coco --size 640", "coco --size 0x0", "coco --joints 1,2"])
def test_a_wrong_call_does_no_work(wrong):
    name, *options = wrong.split()
    assert wrong.split()[-1] in refusal(name, SAMPLES["coco 17"](), *options, status=2)


def test_a_size_that_the_joints_do_not_fit_is_refused():
    assert "most lie outside 320x240" in refusal("coco", SAMPLES["coco 17"](), "--size", "320x240")
    with pytest.raises(GaitpipeError, match="holds no numpy sequences"):
        import_poses("numpy", ".", "out")


def test_the_help_and_the_manual():
    manual = (Path(__file__).parent.parent / "docs" / "exchange.md").read_text("utf-8")
    usage = gaitpipe("import", "--help").stdout
    assert all(name in usage and f"`{name}`" in manual for name in [*foreign.FORMATS, *list(ORDERS)[1:]])
    others.openpose("json/ann", alone())
    lines("casia-b_pose_test.csv", others.gaitgraph({"075-nm-01-090": walker()[:6] * (0.25, 0.25, 1)}))
    native.save(ideal(ideal_track()), "skeletons/blazepose/ann/1.mp4.npz")
    commands = re.findall(r"^gaitpipe ((?:im|ex)port .*)", manual, re.M)
    for command in commands:
        gaitpipe(*shlex.split(command))
    [code] = re.findall(r"```python\n(.*?)```", manual, re.S)
    exec(code, {})
    assert len(commands) == 4 and Path("tree/ann/1/000/000.pkl").exists()
