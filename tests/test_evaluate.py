"""`gaitpipe evaluate` and `train --protocol`, as a user meets them."""

import json
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from gaitmodels.errors import CallError
from gaitmodels.evaluation.protocols import PROTOCOLS
from gaitmodels.formats import native
from gaitmodels.training.trainer import Trainer
from pipeline import datasets, reading
from pipeline import evaluate as evaluating
from pipeline.evaluate import evaluate
from pipeline.train import train
from pipeline.video import Video
from tests.cast import encode, gaitpipe, ideal, ideal_track, rows
from tests.trainee import recipe


@pytest.fixture(scope="module")
def casia(tmp_path_factory):
    """The people 001, 026, 050, 075, 099 and 124, from two views. Read only."""
    folder = tmp_path_factory.mktemp("casia")
    gaitpipe("simulate", "--people", 6, "--out", folder, "--layout", "casia-b", "--views", 2)
    return folder


@pytest.fixture(autouse=True)
def _remembering():
    with reading.remembering():
        yield


@pytest.fixture
def people(simulated):
    return Path(shutil.copytree(simulated, "people"))


def trained(data, **options):
    quick = recipe(schedule={"steps": 1}, validation={"people": 0, "walks": 0}, trial={"people": 2, "whiten": False})
    return train(data, recipe=quick, **{"no_enroll": True, **options}).folder


def record(run):
    return json.loads(Path(run, "run.json").read_text())


def rewrite(file, target=None, **changes):
    native.save(replace(native.load(file), **changes), target or file)


def test_the_table_and_the_report(casia):
    assert len(list(casia.iterdir())) == 6 * 10 * 2 and (casia / "124-cl-02-180.npz").exists()
    result = gaitpipe("evaluate", "--data", casia, "--protocol", "casia-b-gaitpt", "--out", "here")
    for words in ("3 people, all simulated", "left out", "rank-1 CL", "equal error rate", "proportions", "chance"):
        assert words in result.stdout
    assert Path("here/report.html").exists() and "under 10 people" in result.stderr
    assert "not empty" in gaitpipe("evaluate", "--data", casia, "--out", "here", status=2).stderr
    assert all(name in gaitpipe("evaluate", "--help").stdout for name in PROTOCOLS if name != "densegait")


def test_a_stale_copy_outside_the_chosen_walks_costs_none_of_them(people):
    chosen = [f"person-{person}/walk-{walk}" for person in (1, 2, 3) for walk in (1, 2)]
    before = evaluate(people, walks=chosen).walks
    shutil.copy(people / "person-1/walk-1.npz", people / "person-2/misfiled.npz")
    assert evaluate(people, walks=chosen).walks == before
    assert "are the same video" in gaitpipe("study", "stages", people, "--recipe", "small", status=2).stderr


def test_a_walk_that_is_not_chosen_still_gives_its_person_away(people):
    for number, name in enumerate(("ann", "bob"), 1):
        rewrite(people / f"person-{number}/walk-4.npz", f"seen/{name}/1.npz", labels={})
    run, tested = trained("seen", unlabelled=True), ["person-2", "person-3"]
    options = {"people": tested, "walks": [f"{person}/walk-{walk}" for person in tested for walk in (1, 2, 3)]}
    with pytest.raises(CallError, match=r"under other names: person-2\."):
        evaluate(people, run, **options)
    shutil.copy(people / "person-2/walk-4.npz", people / "person-1/moved.npz")  # so it was misfiled
    (people / "person-3/walk-4.npz").write_bytes(b"")
    assert evaluate(people, run, **options).people == 2


def test_a_folder_of_people(people):
    shutil.copy(people / "person-1/walk-1.npz", people / "loose.npz")
    (people / "person-2/walk-4.npz").write_bytes(b"broken")
    native.save(ideal(ideal_track(seconds=0.5)), people / "person-3/brief.npz")
    [result] = rows("evaluate", "--data", people, status=1)
    assert result["reasons"].items() >= {"too brief": 1, "it cannot be read": 1}.items()
    assert result["walks"] + result["left_out"] == 25 and "nobody's subfolder" in result["notes"][0]
    first = result["figures"]["rank_1"]
    assert first["chance"] < min(first["baseline"], first["low"]) and first["value"] <= first["high"]


def test_an_embedding_does_not_depend_on_its_batch(people, monkeypatch):
    usual = evaluate(people).sample.embeddings
    monkeypatch.setattr(evaluating, "CLIPS", 1)
    assert evaluate(people).sample.embeddings == pytest.approx(usual, abs=1e-5)


def test_a_video_is_never_matched_against_a_copy_of_itself(people):
    before = evaluate(people)
    shutil.copy(people / "person-1/walk-1.npz", people / "person-1/z.npz")
    [track] = native.load(people / "person-2/walk-1.npz").tracks
    noise = np.random.default_rng(0).normal(0, 0.2, track.keypoints.shape) * (1, 1, 0)
    trimmed = {name: getattr(track, name)[9:] for name in ("frames", "times", "boxes")}
    again = replace(track, keypoints=(track.keypoints + noise)[9:], **trimmed)
    rewrite(people / "person-2/walk-1.npz", people / "person-2/a.npz", tracks=(again,))
    after = evaluate(people)
    assert after.left_out.keys() - before.left_out.keys() == {"person-1/z", "person-2/a"}
    assert after.figures["map"].value == pytest.approx(before.figures["map"].value)
    shutil.copy(people / "person-3/walk-1.npz", people / "person-4/z.npz")
    assert evaluate(people).reasons["filed under two people"] == 2


def test_videos_are_extracted_and_one_that_was_encoded_again_is_a_copy(videos):
    shutil.copytree(videos, "videos", ignore=lambda folder, _: ["2.mp4"] * folder.endswith("bob"))
    encode("videos/ann/sent.mp4", [frame.image for frame in Video(videos / "ann/1.mp4")][10:], crf=26)
    result = evaluate("videos")
    assert result.left_out == {"ann/sent.mp4": "a copy of another: ann/1.mp4.npz"} and result.probes == 2
    assert not Path("skeletons").exists()  # where `train` would learn and enrol the test people


def test_videos_go_through_the_runs_estimator_and_share_what_extract_made(videos, people):
    for file in people.rglob("*.npz"):
        rewrite(file, made={"pose": "yolo"})
    run = trained(people)
    gaitpipe("extract", videos / "ann/1.mp4", "--pose", "yolo", "--out", "skeletons/yolo/ann")
    result = evaluate(shutil.copytree(videos, "moved"), run)
    assert result.pose == "yolo" and "trained on" not in str(result.notes) and not Path("prepared").exists()
    assert evaluate(None, run).figures == result.figures
    for file in Path("skeletons").rglob("*.npz"):
        rewrite(file, made={"pose": "blazepose"})
    assert "The run was trained on yolo skeletons, and these are blazepose." in evaluate(None, run).notes


def test_short_walks_go_only_where_the_protocol_says(casia):
    shutil.copytree(casia, "casia")
    for frames, name in ((60, "075-nm-05-000"), (61, "075-nm-06-000")):
        rewrite(f"casia/{name}.npz", tracks=(ideal_track(seconds=frames / 25),))
    gone = [evaluate("casia", protocol=name).left_out.keys() for name in ("casia-b-gaitpt", "casia-b")]
    assert gone[0] - gone[1] == {"075/nm-05/000"}


def test_training_under_a_protocol_sees_only_its_people(casia, monkeypatch):
    def stop(*_):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Trainer, "step", stop)
        trained(casia, protocol="casia-b-gait-vit", no_enroll=False)
    gaitpipe("train", "--resume")
    assert record("runs/strider-1")["trained_on"] == ["001", "026", "050"] and not Path("gallery.db").exists()
    assert evaluate(casia, "runs/strider-1").protocol == "casia-b-gait-vit"

    names = [own.name for own in datasets.listing(casia, "casia-b").labels if own.condition < "cl"]
    few = trained(casia, protocol="casia-b", people=["001", "050"], walks=names, unlabelled=True)
    assert {file[:6] for file in record(few)["trained_on"]} == {"001-bg", "050-bg"}
    with pytest.raises(CallError, match="no such people for this protocol: 075"):
        trained(casia, protocol="casia-b", people=["001", "075"])


def test_a_run_that_knows_a_test_person_is_refused(casia, people):
    everyone = trained(casia, unlabelled=True)
    heir = trained(people, init=everyone)
    for run in (everyone, heir, trained(people, init=heir / "encoder.safetensors")):
        assert "test people: 075, 099, 124" in gaitpipe("evaluate", run, "--data", casia, status=2).stderr
    with pytest.raises(CallError, match="trained on test people of casia-b: 075"):
        trained(casia, protocol="casia-b", init=heir)

    shutil.copy(heir / "encoder.safetensors", "loose.safetensors")
    for run in ("loose.safetensors", trained(casia, protocol="casia-b", init="loose.safetensors")):
        with pytest.raises(CallError, match=r"Nothing says whom loose\.safetensors was trained on"):
            evaluate(casia, run)
    assert "not checked" in evaluate(casia, run, unchecked=True).notes[0]


def test_a_name_or_a_walk_gives_a_test_person_away(people):
    video = {"sha256": "ab" * 32}
    for number, name in enumerate(("ann", "bob", "Person-3")):
        native.save(ideal(ideal_track(seed=number), pose="other"), f"seen/{name}/1.npz")
    rewrite(people / "person-1/walk-1.npz", "seen/ann/renamed.npz", made={"pose": "other"}, labels={})
    rewrite("seen/bob/1.npz", source=video)  # another estimator's view of the same video
    rewrite(people / "person-2/walk-1.npz", source=video)
    run = trained("seen", unlabelled=True)
    with pytest.raises(CallError, match="the test people: person-3"):
        evaluate(people, run)
    result = evaluate(people, run, unseen=True)
    assert set(result.sample.people) == {"person-4", "person-5", "person-6"} and "on them: 3" in str(result.notes)
    shutil.rmtree(people / "person-3")
    with pytest.raises(CallError, match="under other names: person-1, person-2"):
        evaluate(people, run)


def test_people_of_other_data_sets_are_other_people(casia):
    gaitpipe("simulate", "--people", 4, "--out", "fvg", "--layout", "fvg")
    run = trained("fvg")
    assert record(run)["trained_on"] == ["001", "076", "151", "226"] and evaluate(casia, run).people == 3
    shutil.copytree(casia, "casia")
    for file in Path("casia").glob("124-*"):
        rewrite(file, labels=native.load(file).labels | {"subject": "076"})
    assert "076" in evaluate("casia", run).sample.people


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ((), "nothing in skeletons/"),
        (("--data", "nowhere"), "does not exist"),
        (("--data", "people/empty"), "holds no videos"),
        (("--data", "people/person-1"), "no subfolders"),
        (("--data", "people", "--protocol", "casia"), "Choose from"),
        (("--data", "people", "--protocol", "casia-b"), "named like 001-nm-01-090.avi"),
        (("--data", "people", "--pose", "yolo"), "Drop --pose"),
        (("no-run", "--data", "people"), "no-run does not exist"),
    ],
)
def test_a_wrong_call_says_what_is_wrong(people, arguments, words):
    (people / "empty").mkdir()
    assert words in gaitpipe("evaluate", *arguments, status=2).stderr and not Path("reports").exists()


def test_two_estimators_are_not_compared(people):
    evaluate(people)  # what is remembered of a file must not outlast it
    rewrite(people / "person-2/walk-1.npz", made={"pose": "yolo"})
    with pytest.raises(CallError, match=r"person-2/walk-1\.npz with yolo"):
        evaluate(people)
