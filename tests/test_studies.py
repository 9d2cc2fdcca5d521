"""Studies: their files, splits, runner and statistics."""

import json
import math
import pickle
import re
import shlex
import shutil
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st
from safetensors.numpy import load_file

from gaitmodels.datasets.labels import Label
from gaitmodels.errors import CallError
from gaitmodels.evaluation.protocols import PROTOCOLS
from gaitmodels.formats import native
from gaitmodels.training import cookbook
from gaitmodels.training.folder import Run
from gaitmodels.training.trainer import Trainer
from pipeline import weights
from pipeline.cli.study import study
from pipeline.datasets import Listing
from pipeline.extract import Extractor
from pipeline.pose.choice import is_name
from pipeline.studies import arms, costs, jobs, plots, published, report, splits
from pipeline.studies.design import StudyFile
from pipeline.studies.settings import combinations
from pipeline.studies.significance import paired, pearson, welch
from tests import others, stand_ins
from tests.cast import gaitpipe, rows
from tests.test_datasets import grew  # noqa: F401
from tests.test_docs import ROOT, examples
from tests.test_reports import Page, labels, sheet

QUICK = ("--recipe", "small", "--steps", 2)


@pytest.fixture(autouse=True)
def _fewer_pictures(monkeypatch):
    """They are slow, and the reports' tests cover them."""
    for name in ("tsne", "scores", "cmc"):
        monkeypatch.setattr(plots, name, lambda *_: b"<svg/>")
    monkeypatch.setattr(report, "view_matrix", lambda _: [])


@pytest.fixture(scope="module")
def casia(tmp_path_factory):
    """People 001 and 042 are trained on under either protocol, and 083 and 124 are tested."""
    folder = tmp_path_factory.mktemp("casia")
    gaitpipe("simulate", "--people", 4, "--out", folder, "--layout", "casia-b", "--views", 2)
    return folder


def study_file(**keys):
    Path("s.yaml").write_text(yaml.safe_dump(keys, sort_keys=False))
    return "s.yaml"


def runs():
    return [Run(folder) for folder in sorted(Path("studies/runs").glob("[!.]*"))]


def figure(page, table, row, column, origin="simulated"):
    [found] = [own for own in sheet(page) if tuple(own.values())[:4] == (table, row, column, origin)]
    return found


def noisy(source, out, pose, pixels):
    """Another estimator's view of the same walks."""
    rng = np.random.default_rng(pixels)
    for file in sorted(source.rglob("*.npz")):
        [track] = (skeletons := native.load(file)).tracks
        joints = track.keypoints + rng.normal(0, pixels, (17, 3)).astype("f4") * np.float32([1, 1, 0])
        own = replace(skeletons, tracks=(replace(track, keypoints=joints),), made={"pose": pose})
        native.save(own, Path(out, file.relative_to(source)))
    return "--skeletons", out


@pytest.mark.parametrize(
    ("name", "protocol", "count", "seeds", "steps", "epochs"),
    [
        ("pose", "casia-b-gaitpt", 1, 3, 0, 200),
        ("benchmark", "casia-b-gaitpt", 2, 3, 0, 200),
        ("benchmark", "grew-gaitpt", 2, 3, 0, 1000),
        ("benchmark", "gait3d-gaitpt", 2, 3, 0, 600),
        ("stages", "casia-b-gaitpt", 4, 10, 0, 200),
        ("partitions", "casia-b-gaitpt", 4, 5, 0, 200),
        ("architectures", "casia-b-gait-vit", 25, 1, 2800, 200),
        ("architectures", "fvg-gait-vit", 25, 1, 800, 200),
        ("upsampling", "casia-b-gait-vit", 20, 1, 2800, 200),
        ("patches", "casia-b-gait-vit", 98, 1, 700, 50),
        ("data-efficiency", "casia-b-gait-vit", 90, 1, 2800, 200),
        ("data-efficiency", "fvg-gait-vit", 90, 1, 800, 200),
    ],
)
def test_each_study_has_its_papers_cells(name, protocol, count, seeds, steps, epochs, monkeypatch):
    if count > 20:  # their networks are the other studies'
        monkeypatch.setattr("pipeline.studies.settings.make_network", lambda _: None)
    design = StudyFile.load(name).design(PROTOCOLS[protocol])
    settings = combinations(design, ["densegait", "grew"], "shipped", None, {}, "cpu")
    schedule = settings[0].recipe.schedule
    assert (len(settings), design.seeds, schedule.steps, schedule.epochs) == (count, seeds, steps, epochs)
    assert all(not own.before.labelled for own in settings if own.before)
    assert {own.before.schedule.steps for own in settings if own.pretraining == "grew"} <= {50_000}
    if design.published:
        entries = published.tables()[design.published].overview()
        found = [any(entry.fits(own.levels | {"pose": "hrnet"}) for entry in entries) for own in settings]
        assert found == [True, False] if protocol == "grew-gaitpt" else all(found)  # it has no GaitFormer
    assert name in gaitpipe("study", "--help").stdout and name not in cookbook.names()


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("sedes: 3", (), "Did you mean 'seeds'"),
        ("seeds: 0", (), "from 1 to 100"),
        ("", ("--seeds", 101), "from 1 to 100"),
        ("models: [vti]", (), "Choose from: strider"),
        ("axes: {a: {b: {option: {}}}}", (), "Did you mean 'options'"),
        ("axes: {a: {b: {options: {widht: 3}}}}", (), "Did you mean 'width'"),
        ("axes: {a: {b: {changes: {los: {}}}}}", (), "Did you mean 'loss'"),
        ("axes: {a: {b: {fraction: 2}}}", (), "at most 1"),
        ("axes: {model: {b: {}}}", (), "a name other than"),
        ("compares: size", (), "compares must be one of"),
        ("plot: heat-map", (), "a heat map two"),
        ("protocols: {casia: {}}", (), "Did you mean 'casia-b'"),
        ("protocols: {grew: {seed: 1}}", (), "Did you mean 'seeds'"),
        ("extends: nothing", (), "neither a file nor one of: architectures"),
        ("extends: pose", (), "takes two"),
        ("extends: stages", ("--only", "stages=5"), "Choose from: 4, 1+4"),
        ("extends: stages", ("--only", "stages"), "AXIS=LEVEL"),
        ("extends: stages", ("--zero-shot",), "Drop --zero-shot"),
        ("extends: stages", ("--pretrain", "."), "Drop --pretrain"),
        ("extends: patches\nseeds: 100\nmodels: [vit, cait, t2t, twins, crossformer]", (), "the limit"),
        ("", ("--recipe", "simulated"), "simulated people alone"),
        ("", ("--folds", 4), "takes 8 people"),
        ("", ("--ap", "hrnet=70"), "the arms are: simulated"),
        ("", ("--detector", "yolo"), "is for videos"),
    ],
)
def test_a_wrong_study_is_explained_before_any_training(simulated, text, options, message):
    Path("s.yaml").write_text(f"title: t\n{text}")
    assert message in gaitpipe("study", "s.yaml", simulated, *options, status=2).stderr
    assert not Path("studies/runs").exists()


def test_the_manuals_commands_and_study_file_are_valid():
    [text] = examples("docs/papers.md", "yaml")
    Path("clips.yaml").write_text(text)
    design = StudyFile.load("clips.yaml").design(PROTOCOLS["casia-b-gaitpt"])
    assert [own.recipe.encoder.frames for own in combinations(design, [], "shipped", None, {}, "cpu")] == [30, 60]
    commands = re.findall(r"\| `gaitpipe study ([^`]+)`", (ROOT / "docs/papers.md").read_text("utf-8"))
    assert len(commands) == 13
    for words in commands:
        call = study.make_context("study", shlex.split(words)).params
        assert call["protocol"] in StudyFile.load(call["name"]).protocols and all(map(is_name, call["poses"]))


def test_a_study_finds_its_recipe_beside_it():
    Path("own").mkdir()
    Path("own/r.yaml").write_text("extends: small\nseed: 7")
    Path("own/s.yaml").write_text("# café\nextends: stages\nrecipe: r.yaml\n", "utf-16", newline="\r\n")
    settings = combinations(StudyFile.load("own/s.yaml").plain, [], "shipped", None, {"stages": ["4"]}, "cpu")
    assert [(own.recipe.seed, own.recipe.encoder.options["stages"]) for own in settings] == [(7, [4])]


@given(st.lists(st.integers(1, 4), min_size=0, max_size=9), st.integers(2, 4))
def test_folds_test_everyone_once_and_never_train_on_them(extra, folds):
    walks = [Label(f"{person}/{n}", "", str(person)) for person, own in enumerate([2] * 8 + extra) for n in range(own)]
    arm = arms.Arm("a", Listing(PROTOCOLS["folder"], Path(), [], walks, {}, 0, simulated=False), {}, [])
    divided = splits.divide([arm], folds, trains=True)
    assert sorted(key for own in divided for key in own.test) == sorted(arm.labels)
    for own in divided:
        training, test = ({arm.labels[key].subject for key in keys} for keys in (own.training, own.test))
        assert min(len(training), len(test)) >= 2 and not training & test


@given(st.integers(0, 99), st.integers(1, 9))
def test_fewer_walks_are_among_more(seed, count):
    walks = {f"{p}/{n}/{v}": Label("", "", p, str(n), v) for p in "ab" for n in range(10) for v in "xy"}
    few, more = (splits.fewer(walks, list(walks), own, 1, seed) for own in (count, count + 1))
    assert few < more and all(sum(key[0] + key[-1] == own for key in few) == count for own in ("ax", "ay", "bx", "by"))
    few, more = (splits.fewer(walks, list(walks), 0, own / 10, seed) for own in (count, count + 1))
    assert few < more and sum(key[0] == "a" for key in few) == 2 * count == len(few) / 2


def test_a_job_refuses_a_person_on_both_sides():
    training, test = (jobs.Walks(Path("d"), "gait3d", (), people, "") for people in (("a", "b"), ("b", "c")))
    with pytest.raises(CallError, match="its test split: b"):
        jobs.Job(jobs.Training(training, cookbook.load_recipe("small")), test)


def test_the_tests_agree_with_values_worked_by_hand():
    # Variances of 1 and 0 leave 2 degrees of freedom, where p is 1 - t / sqrt(2 + t * t).
    assert welch([1, 2, 3], [5, 5]) == pytest.approx((math.sqrt(27), 1 - math.sqrt(27 / 29)))
    assert welch([1], [2, 3]) is welch([1, 1], [2, 2]) is None
    assert pearson([1, 2, 3], [1, 3, 2])[0] == pytest.approx(0.5) and not pearson([1, 2], [1, 3])
    # Everyone gains half of their two probes, so no draw of people gives another difference.
    probes = [(("", "", ""), f"{person}/{n}", person) for person in "abc" for n in range(2)]
    first, second = (
        dict(zip(probes, [0, 0, 1, 0, 0, 1], strict=True)),
        dict(zip(probes, [1, 0, 1, 1, 1, 1], strict=True)),
    )
    gain = paired(first | {(("", "", ""), "d/0", "d"): 1}, second)
    assert (gain.value, gain.low, gain.high) == pytest.approx((0.5, 0.5, 0.5))


def test_seeds_are_repeated_and_other_studies_reuse_the_runs(casia, monkeypatch):
    found = rows("study", "stages", casia, *QUICK, "--seeds", 2, "--only", "stages=4,1+2+3+4")
    page = "studies/stages-casia-b-gaitpt.html"
    assert sorted(run.recipe.seed for run in runs()) == [0, 0, 1, 1]
    assert all(run.record.trained_on == ["001", "042"] for run in runs())
    assert json.loads(Path(page).with_suffix(".json").read_bytes())["splits"][0]["test"] == ["083", "124"]
    small, full = (100 * np.array(cell["seeds"]["mean"]) for cell in found)
    ours = figure(page, "Rank-1", "1+2+3+4", "mean")
    assert (float(ours["value"]), float(ours["deviation"])) == pytest.approx((full.mean(), full.std(ddof=1)))
    gain = figure(page, "Differences", "1+2+3+4, 4", "paired difference")
    assert float(gain["value"]) == pytest.approx(full.mean() - small.mean())
    assert figure(page, "Rank-1", "1+2+3+4", "mean, published", "published")["value"] == "78.85"
    assert "Simulated people." in Page(page).texts and "not the paper's" in Page(page).text

    monkeypatch.setattr(jobs, "train", None)
    monkeypatch.setattr(jobs, "evaluate", None)
    [again] = rows("study", "partitions", casia, *QUICK, "--seeds", 2, "--only", "partition=upper-lower")
    assert (again["runs"], again["seeds"]) == (found[1]["runs"], found[1]["seeds"])


def test_a_stopped_study_goes_on_to_the_same_weights_and_other_data_is_not_reused(casia, monkeypatch):
    shutil.copytree(casia, "casia")
    command = ("study", study_file(models=["gaitformer"]), "casia", "--recipe", "small", "--steps", 4)
    real, steps = Trainer.step, []

    def step(self, number):
        steps.append(number)
        if len(steps) == 3:
            raise KeyboardInterrupt
        return real(self, number)

    monkeypatch.setattr(Trainer, "step", step)
    monkeypatch.setattr("gaitmodels.training.loop.COPY_EVERY", 0)
    assert "goes on from here" in gaitpipe(*command, status=1).stderr
    gaitpipe(*command)
    assert steps == [0, 1, 2, 1, 2, 3, 4]
    gaitpipe(*command, "--out", "unbroken")
    ours, theirs = (load_file(next(Path(out).glob("runs/*/encoder.safetensors"))) for out in ("studies", "unbroken"))
    assert all(np.array_equal(ours[key], theirs[key]) for key in ours)
    Path("casia/001-nm-01-000.npz").unlink()
    gaitpipe(*command)
    assert len(runs()) == 2


def test_pretraining_has_no_labels_and_no_test_person(casia, simulated, monkeypatch):
    real = jobs.run
    monkeypatch.setattr(jobs, "run", lambda *arguments: real(*pickle.loads(pickle.dumps(arguments))))
    command = ("study", "data-efficiency", casia, *QUICK, "--model", "vit", "--only", "walks=1,10", "--pretrain")
    assert "has test people: 083, 124" in gaitpipe(*command, casia, status=2).stderr and not runs()
    shutil.copytree(simulated, "=<b>")
    found = rows(*command, "=<b>")
    assert [cell["levels"]["start"] for cell in found] == ["from scratch"] * 2 + ["fine-tuned from =<b>"] * 2
    [before] = [run for run in runs() if not run.recipe.labelled]
    assert sorted(run.recipe.init for run in runs()) == [""] * 3 + [str(before.folder)] * 2
    assert sorted(len(run.record.call["walks"]) for run in runs() if run.recipe.labelled) == [4, 4, 40, 40]
    page = Page("studies/data-efficiency-casia-b-gait-vit.html")
    assert "b" not in dict(page.tags) and "NM, fine-tuned from =<b>" in labels(page.pictures[0])


def test_grew_in_its_own_layout_gives_submissions_and_pretrains_without_labels(casia, grew):  # noqa: F811
    gaitpipe("study", "benchmark", grew, *QUICK, "--model", "gaitformer", "--seeds", 1)
    assert Path("studies/benchmark-grew-gaitpt-submissions/gaitformer-trained-seed-1/submission.zip").exists()
    [poses] = Path("prepared").iterdir()  # whose name does not say that it is GREW
    [cell] = rows("study", "architectures", casia, *QUICK, "--model", "vit", "--pretrain", poses, "--zero-shot")
    assert not Run(Path("studies/runs", *cell["runs"])).recipe.labelled
    page = "studies/architectures-casia-b-gait-vit-zero-shot.html"
    assert figure(page, "Rank-1", "vit, zero-shot from grew", "NM, published", "published")["value"] == "58.65"


def test_a_papers_figure_stands_only_beside_its_own_cell():
    entries = published.tables()["gaitpt-4"].entries
    assert [entry.fits({"stages": "1+4", "model": "gaitpt"}) for entry in entries] == [False, True, False, False]
    assert not any(entry.fits({"frames": "30"}) for entry in entries)


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux caps a run's memory")
def test_a_cell_that_runs_out_of_memory_stays_blank(casia):
    """With a token for each pixel, one layer's scores take 3 GB."""
    name = study_file(extends="patches", models=["vit"], shows_input=True)
    found = rows("study", name, casia, *QUICK, "--only", "frames=1,64", "--only", "joints=1", "--memory", 1)
    assert [(cell["failure"], bool(cell["seeds"])) for cell in found] == [(jobs.OUT_OF_MEMORY, False), (None, True)]
    page = "studies/s-casia-b-gait-vit.html"
    assert figure(page, "Rank-1", "1", "NM")["value"] == "" and figure(page, "Rank-1", "64", "NM")["value"]
    assert {"Plain", "TSSI, upsampled"} < set(labels(Page(page).pictures[1]))
    assert np.empty(2_000_000_000, np.uint8).size  # the cap is gone


def test_a_run_that_diverges_fails_its_cell_alone(casia):
    rates = {"sound": {}, "wild": {"changes": {"optimiser": {"learning_rate": 1e30}}}}
    sound, wild = rows("study", study_file(models=["gaitformer"], axes={"rate": rates}), casia, *QUICK, status=1)
    assert sound["seeds"] and not wild["seeds"] and "stopped being a number" in wild["failure"]


def test_arms_share_their_walks_splits_and_steps(simulated):
    more = (*noisy(simulated, "b", "b", 4), *noisy(simulated, "c", "c", 12))
    Path("c/person-1/walk-1.npz").unlink()
    native.save(replace(native.load("b/person-2/walk-1.npz"), tracks=()), "b/person-2/walk-1.npz")
    Path("r.yaml").write_text("extends: small\nschedule: {steps: 0, epochs: 2}")
    aps = ("--ap", "simulated=80", "--ap", "b=70", "--ap", "c=50")
    options = ("--recipe", "r.yaml", "--model", "gaitformer", "--seeds", 1, "--only", "start=trained")
    found = rows("study", "pose", simulated, *more, *aps, *options)
    page = "studies/pose.html"
    data = json.loads(Path(page).with_suffix(".json").read_bytes())
    for fold, split in enumerate(data["splits"]):
        own = [Run(Path("studies/runs", cell["runs"][fold])) for cell in found]
        assert len({(run.recipe.schedule.steps, *run.record.call["walks"]) for run in own}) == 1
        assert [run.record.pose for run in own] == ["simulated", "b", "c"]
        assert all(run.record.trained_on == split["training"] for run in own)
        assert not set(split["training"]) & set(split["test"])
    [probes] = {figure(page, "What each cell ran", arm, "probes")["value"] for arm in ("simulated", "b", "c")}
    assert 12 < int(probes) <= 22 and f"Only the {probes} of 24 walks" in Page(page).text
    assert figure(page, "Walks left out of every arm", "person-2/walk-1, b", "reason")["text"] == "nobody was found"
    r = np.corrcoef([80, 70, 50], [cell["seeds"]["rank-1"][0] for cell in found])[0, 1]
    assert float(figure(page, "Correlation with COCO AP", "all", "Pearson's r")["value"]) == pytest.approx(r)


def test_an_arm_of_other_walks_or_mixed_detectors_is_refused(simulated):
    noisy(simulated / "person-1", "a/ann", "a", 1)
    assert "no walk in common" in gaitpipe("study", "pose", simulated, "--skeletons", "a", status=2).stderr
    noisy(simulated, "b", "b", 1)
    own = native.load(file := "b/person-2/walk-1.npz")
    native.save(replace(own, made=own.made | {"detector_weights": "other"}), file)
    assert "differ in their detector" in gaitpipe("study", "pose", simulated, "--skeletons", "b", status=2).stderr


def test_imports_that_hold_nobody_are_not_one_video(simulated):
    shutil.copytree(simulated, "people")
    for person in ("person-1", "person-2"):
        others.save(Path(f"alpha/{person}/empty/alphapose-results.json"), [])
    gaitpipe("import", "alphapose", "alpha", "--out", "people", "--pose", "simulated")
    assert len(arms.load(arms.Source(Path("people")), "folder", jobs.Workshop(Path("studies"))).hashes) == 26


def test_a_damaged_file_is_not_reported_once_it_is_gone(simulated):
    command = ("study", "pose", *noisy(simulated, "a", "a", 1), *noisy(simulated, "b", "b", 2), "--zero-shot")
    (damaged := Path("a/person-1/other.npz")).write_bytes(b"no skeletons")
    assert "other.npz" in gaitpipe(*command, status=1).stderr
    damaged.unlink()
    assert "other.npz" not in gaitpipe(*command).stderr


def test_estimators_and_imported_poses_on_videos(videos, monkeypatch):
    monkeypatch.setattr(costs, "TIMED_VIDEOS", 1)
    for name in ("ann", "bob"):
        for number in (1, 2):
            frames = [[joints] for joints in others.walker(name, back=number == 2, seed=number)]
            others.save(Path(f"alpha/{name}/{number}/alphapose-results.json"), others.results(frames, idx=lambda _: 1))
    gaitpipe("import", "alphapose", "alpha", "--out", "imported")
    found = rows("study", "pose", videos, "--pose", "yolo", "--skeletons", "imported", "--zero-shot")
    assert [cell["levels"]["pose"] for cell in found] == ["yolo", "imported-alphapose"] and not runs()
    page = "studies/pose-zero-shot.html"
    own = {
        row["column"]: row["value"] or row["text"]
        for row in sheet(page)
        if row["table"] == "Arms" and row["row"] == "yolo"
    }
    assert own["weights"] == weights.YOLO.sha256[:12] and own["detector"].startswith("yolo ")
    assert (own["flip test"], own["COCO AP"], own["usable walks"]) == ("no", "50.0", "4")
    assert float(own["frames a second"]) > 0
    assert figure(page, "What each cell ran", "imported-alphapose", "probes", "measured")["value"] == "4"


def test_a_top_down_arms_input_size_is_its_checkpoints():
    height, width = json.loads((stand_ins.VITPOSE / "config.json").read_bytes())["backbone_config"]["image_size"]
    assert Extractor(stand_ins.VITPOSE, "yolo").estimator.input == f"crops of {height}x{width}"


def test_an_arm_never_falls_back_to_another_detector(videos, monkeypatch):
    real = weights.ModelFile.fetch

    def fetch(self):
        if self == weights.YOLO:
            raise weights.DownloadError("YOLO cannot be downloaded.")
        return real(self)

    monkeypatch.setattr(weights.ModelFile, "fetch", fetch)
    result = gaitpipe("study", "pose", videos, "--pose", "blazepose", "--pose", "yolo", status=1)
    assert "cannot be downloaded" in result.stderr and "BlazePose's detector" not in result.stderr
    assert not Path("skeletons").exists()
