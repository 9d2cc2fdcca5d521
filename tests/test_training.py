"""`gaitpipe train`, as a user meets it."""

import csv
import json
import os
import shutil
import subprocess
import sys
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from gaitmodels.data.clean import Cleaning, clean
from gaitmodels.data.store import Source, Store
from gaitmodels.encoders.bundle import Bundle
from gaitmodels.evaluation.calibration import Calibration, fit_tail, reach
from gaitmodels.formats import native
from gaitmodels.training import calibrate, loop
from gaitmodels.training.cookbook import load_recipe
from gaitmodels.training.folder import Run
from gaitmodels.training.recipe import Recipe
from gaitmodels.training.split import Exposure, split
from gaitmodels.training.trainer import Trainer
from gaitmodels.training.validate import Score
from pipeline import packing
from pipeline.gallery import Gallery
from pipeline.train import train
from tests.cast import gaitpipe, ideal, ideal_track, names, rows
from tests.trainee import LOOPBACK, recipe


@pytest.fixture
def data(simulated):
    return Path(shutil.copytree(simulated, "skeletons/simulated"))


def quick(*arguments, **options):
    return gaitpipe("train", "--no-enroll", "--recipe", *arguments, **options)


def weights(run):
    return Bundle.load(run).sha256


def record(run):
    return json.loads(Path(run, "run.json").read_text())


def damage(data):
    """Emptied, cut, and with a bit flipped."""
    return b"", data[:-9], data[:-9] + bytes([data[-9] ^ 1]) + data[-8:]


def interrupt(monkeypatch, at, fault):
    step = Trainer.step
    monkeypatch.setattr(loop, "COPY_EVERY", 0)
    monkeypatch.setattr(Trainer, "step", lambda self, number: fault(self) if number == at else step(self, number))


def test_the_three_commands(videos, ann_clip):
    shutil.copytree(videos, "videos")
    gaitpipe("extract", "videos/")
    result = gaitpipe("train", "--model", "gaitpt", "--recipe", recipe("gaitpt", extends="default"), "--minutes", 0.03)
    assert "budget of 0.03 minutes" in result.stderr and "did not beat" in result.stdout
    assert "Enrolled 2 people in gallery.db, with the shipped encoder" in result.stdout
    assert names(ann_clip) == ["ann"] and record("runs/gaitpt-1")["trained_on"] == ["ann", "bob"]
    # It met no real stranger, so its threshold is not trusted.
    gaitpipe("gallery", "reindex", "--encoder", "runs/gaitpt-1")
    assert "unverified" in gaitpipe("identify", ann_clip).stderr


def test_a_run_is_repeatable_and_serves_a_gallery(data, gallery, ann_clip):
    before, stored = rows("identify", ann_clip), gallery.read_bytes()
    result = gaitpipe("train", "--recipe", recipe())
    assert "gallery reindex --encoder runs/strider-1" in result.stdout and gallery.read_bytes() == stored
    assert [line.split()[0] for line in result.stdout.splitlines()[2:5]] == ["encoder", "runs/strider-1", "shipped"]
    files = {file.name for file in Path("runs/strider-1").glob("[!.]*")}
    assert files == {
        "encoder.safetensors",
        "metrics.csv",
        "metrics.png",
        "recipe.yaml",
        "run.json",
        "walks.safetensors",
    }
    with Path("runs/strider-1/metrics.csv").open() as file:
        assert [bool(row["validation_rank_1"]) for row in csv.DictReader(file)] == [False] * 5 + [True]
    own = record("runs/strider-1")
    assert sorted(own["trained_on"] + own["held_out"]) == sorted(p.name for p in data.iterdir()) and own["held_out"]
    assert b"person-" not in Bundle.load("runs/strider-1").data

    quick("runs/strider-1/recipe.yaml")
    quick("r.yaml", "--seed", 1)
    assert weights("runs/strider-1") == weights("runs/strider-2") != weights("runs/strider-3")
    assert "in use" in quick("r.yaml", "--out", "runs/strider-1", "--seed", 1, status=2).stderr
    again = quick("r.yaml", "--out", "runs/strider-1")
    assert "has finished" in again.stderr and again.stdout == result.stdout
    if os.name == "posix":
        assert not any(path.stat().st_mode & 0o077 for path in Path("runs").rglob("*"))

    assert "reindex" in gaitpipe("enroll", "--name", "ann", ann_clip, "--encoder", "runs/strider-1", status=2).stderr
    gaitpipe("gallery", "reindex", "--encoder", "runs/strider-1")
    Path("runs").rename("moved")
    assert "runs/strider-1 encoder" in gaitpipe("identify", ann_clip).stderr and rows("identify", ann_clip) != before
    gaitpipe("gallery", "reindex")
    assert rows("identify", ann_clip) == before


def test_the_better_encoder_makes_the_gallery(data, monkeypatch):
    assert Score(9, 3, 8, 5, 0).beats(Score(9, 3, 8, 4, 0)) and not Score(9, 3, 9, 8, 1).beats(Score(9, 3, 8, 4, 0))
    assert not Score(9, 3, 8, 5, 0).beats(Score(9, 3, 8, 5, 0))
    monkeypatch.setattr(Score, "beats", lambda *_: True)
    assert train(recipe=recipe()).enrolled_with == "runs/strider-1"
    assert Gallery().setup()[1].sha256 == weights("runs/strider-1") and len(Gallery().people()) == 6


@pytest.mark.parametrize("optimiser", ["muon", "adam"])
def test_resuming_gives_the_same_run(data, monkeypatch, optimiser):
    def stop(_):
        raise KeyboardInterrupt

    quick(recipe("gaitformer", optimiser={"kind": optimiser}), "--out", "whole")  # it has dropout
    with monkeypatch.context() as patch:
        interrupt(patch, 4, stop)
        assert "--resume --out runs/gaitformer-1" in quick("r.yaml", status=1).stderr
    assert Run(Path("runs/gaitformer-1")).load()[0].step == 3
    assert "another --seed" in gaitpipe("train", "--resume", "--seed", 5, status=2).stderr
    (file := data / "person-1/walk-1.npz").rename("aside.npz")
    assert "no longer holds" in gaitpipe("train", "--resume", status=1).stderr
    Path("aside.npz").rename(file)
    gaitpipe("train", "--resume", "--model", "gaitformer")
    assert not Path("gallery.db").exists()  # as it was started
    assert weights("whole") == weights("runs/gaitformer-1")
    assert Path("whole/metrics.csv").read_text() == Path("runs/gaitformer-1/metrics.csv").read_text()


def test_the_same_command_goes_on_with_a_stopped_run_unless_it_is_changed_damaged_or_busy(data, monkeypatch):
    def stop(_):
        raise KeyboardInterrupt

    def runs():
        return len(list(Path("runs").iterdir()))

    with monkeypatch.context() as patch:
        interrupt(patch, 2, stop)
        patch.setattr(Run, "plot", lambda *_: None)
        quick(recipe(), status=1)
        assert "Resuming runs/strider-1" in quick("r.yaml", status=1).stderr and runs() == 1
        with ExitStack() as held:
            assert Run(Path("runs/strider-1")).claim(held)
            assert "in use by another" in gaitpipe("train", "--resume", status=2).stderr
            assert "into runs/strider-2" in quick("r.yaml", status=1).stderr
        assert "into runs/strider-3" in quick(recipe(loss={"temperature": 0.2}), status=1).stderr
    for name in ("run.json", "recipe.yaml", "walks.safetensors", "checkpoint.safetensors"):
        for damaged in damage(whole := (file := Path("runs/strider-1", name)).read_bytes()):
            file.write_bytes(damaged)
            told = gaitpipe("train", "--resume", "--out", file.parent, status=1).stderr
            assert f"{file} is missing, damaged" in told
        file.write_bytes(whole)
    quick(recipe())
    assert runs() == 3 and not Run(Path("runs/strider-1")).pending
    for damaged in damage((file := Path("runs/strider-1/encoder.safetensors")).read_bytes()):
        file.write_bytes(damaged)
        assert "strider-1 is damaged" in gaitpipe("enroll", data, "--encoder", file.parent, status=1).stderr
    Path("runs/strider-2/run.json").write_text('{"version": 2}')
    assert "Upgrade" in gaitpipe("train", "--init", "runs/strider-2", status=1).stderr


def test_a_loss_that_turns_nan_keeps_the_last_good_weights(data, monkeypatch):
    def spoil(trainer):
        trainer.parameters[0].data.fill_(torch.nan)
        return trainer.backward(trainer.batches(0), 0)

    with monkeypatch.context() as patch:
        interrupt(patch, 3, spoil)
        assert "stopped being a number at step 4" in quick(recipe(), status=1).stderr
    checkpoint, _ = Run(Path("runs/strider-1")).load()
    assert checkpoint.step == 2 and all(value.isfinite().all() for value in checkpoint.state.values())
    quick("r.yaml", "--init", "runs/strider-1")
    assert "stopped being a number" in quick(recipe(optimiser={"learning_rate": 1e30}), status=1).stderr


def test_pretraining_without_labels_and_then_tuning(data):
    Path("footage").mkdir()
    native.save(ideal(*(ideal_track(seconds=4, seed=n, heading=n / 9) for n in range(12))), "footage/street.npz")
    small = {"batch": {"people": 8}, "tuning": {"length": 0.5}, "encoder": {"frames": 16}}
    result = quick(
        recipe("vit", extends="gait-vit-code-grew", validation={"people": 0.2}, **small), "--data", "footage"
    )
    assert "10 walks, unlabelled" in result.stderr and "On 2 walks" in result.stdout
    assert "cannot start a cait" in quick("r.yaml", "--init", "runs/vit-1", "--model", "cait", status=2).stderr
    quick(recipe("vit", extends="gait-vit-code-casia-b", **small), "--init", "runs/vit-1")
    assert load_recipe("runs/vit-2/recipe.yaml").schedule.steps == 3
    assert record("runs/vit-2")["inherited"] == ["street.npz"] and len(record("runs/vit-2")["trained_on"]) == 6
    first, second = (Bundle.load(f"runs/vit-{n}").module().network.body.head.weight for n in (1, 2))
    assert 0 < (first - second).abs().max() < 0.002
    assert "own" in quick(recipe(), "--data", "footage").stderr


def test_a_paper_recipe_counts_epochs_and_divides_by_the_picture(data):
    quick(
        recipe("gaitpt", extends="gaitpt-casia-b", batch={"people": 3, "walks": 2}, schedule={"steps": 0, "epochs": 2})
    )
    assert load_recipe("runs/gaitpt-1/recipe.yaml").schedule.steps == 2 * 4
    cleaning = Bundle.load("runs/gaitpt-1").spec.cleaning
    track = ideal_track(fps=10, seconds=6)
    [stretch] = clean(track, (1000, 500), cleaning).stretches
    np.testing.assert_allclose(stretch, track.keypoints / (1000, 1000, 1), rtol=1e-6)
    assert not clean(ideal_track(fps=10, seconds=5.9), None, cleaning).stretches


def test_the_default_starts_from_the_shipped_weights(data):
    Path("r.yaml").write_text("extends: default\nschedule: {steps: 2}\ntrial: {cameras: 1, people: 6}")
    assert "from the weights of shipped" in quick("r.yaml").stderr
    own, shipped = (Bundle.load(name).module().network.tokens.weight for name in ("runs/strider-1", "shipped"))
    assert 0 < (own - shipped).abs().max() < 0.002
    Path("r.yaml").write_text("extends: default\nencoder: {options: {width: 32}}")
    assert "do not fit" in quick("r.yaml", status=2).stderr


def test_what_is_left_out_is_said_before_training(data):
    for number in (2, 3, 4):
        (data / f"person-1/walk-{number}.npz").unlink()
    native.save(ideal(ideal_track(seconds=0.5)), data / "person-2/short.npz")
    native.save(ideal(ideal_track("ann"), ideal_track("bob")), data / "person-2/two.npz")
    native.save(ideal(ideal_track()), data / "loose.npz")
    (data / "person-3/cut.npz").write_bytes(b"PK")
    before = quick(recipe(), status=1).stderr.partition("Training strider")[0]
    for text in (
        "one usable walk: person-1",
        "short.npz: too brief",
        "two.npz: several people",
        "loose.npz: it is in nobody's",
        "cut.npz is damaged",
    ):
        assert text in before
    assert "person-1" in record("runs/strider-1")["held_out"]


def test_unusable_data_is_refused_before_training(simulated):
    def refused(*arguments, status=2):
        message = gaitpipe("train", *arguments, status=status).stderr
        assert not Path("runs").exists()
        return message

    assert "gaitpipe extract" in refused() and "not a folder" in refused("--data", "absent")
    shutil.copytree(simulated / "person-1", "skeletons/yolo/ann")
    assert "two people with two usable walks each, and there is one" in refused(status=1)
    assert "estimator's folder" in refused("--data", "skeletons")
    native.save(ideal(ideal_track(), pose="yolo"), "skeletons/yolo/bob/1.npz")
    assert "with simulated and bob/1.npz with yolo" in refused()
    assert "simulated people alone" in refused("--recipe", "simulated", "--data", "skeletons/yolo")
    assert "above 0" in refused("--minutes", "nan") and "cannot use cuda:99" in refused("--device", "cuda:99")
    assert "no run to resume" in refused("--resume")
    Path("skeletons/other").mkdir()
    assert "several folders" in refused() and "no skeleton files" in refused("--data", "skeletons/other")


@given(st.lists(st.lists(st.integers(1, 3), min_size=2, max_size=6), min_size=2, max_size=12), st.integers(0, 9))
def test_a_split_never_trains_on_what_it_scores(people, seed):
    sources = [Source("", "", f"{person:02}") for person, files in enumerate(people) for _ in files]
    counts = [walks for files in people for walks in files]
    origins = np.stack([np.repeat(np.arange(len(counts)), counts), *[np.arange(sum(counts))] * 2], 1)
    parts = split(store := Store(None, None, None, origins, sources, "", ""), Recipe(seed=seed), Exposure())
    assert not set(origins[parts.probes, 0]) & set(origins[[*parts.training, *parts.enrolled], 0])
    assert set(parts.owners[parts.training]) == set(range(len(people))) - set(parts.strangers)
    assert set(parts.owners[parts.probes]) == set(parts.owners[parts.enrolled]) == set(range(len(people)))
    assert bool(parts.strangers) == (len(people) > 3)
    later = split(store, Recipe(seed=seed + 1), Exposure([], parts.training))
    assert later.strangers == parts.strangers and not set(later.probes) & set(parts.training)
    filmed = [replace(source, video=[1000 + file]) for file, source in enumerate(sources)]
    again = split(
        replace(store, sources=filmed), Recipe(seed=seed + 1), Exposure([], 1000 + origins[parts.training, 0])
    )
    assert again.probes == later.probes


@given(*[st.builds(Calibration, *[st.tuples(st.floats(-1, 1), st.floats(0, 0.5))] * 2)] * 2, st.integers(1, 1000))
def test_a_joined_calibration_is_as_strict_as_both(first, second, people):
    assert first.covering(second).threshold(people) >= max(first.threshold(people), second.threshold(people)) - 1e-9


def test_without_strangers_the_trained_people_still_raise_the_threshold(data, monkeypatch):
    lenient = calibrate.Trial(Calibration((-9, 0), (-9, 0)), 0)
    monkeypatch.setattr(calibrate, "finish", lambda *_: lenient)
    quick(recipe(validation={"people": 0, "walks": 0}))
    calibration = Bundle.load("runs/strider-1").calibration
    assert calibration.threshold(1) > 0.5 and not calibration.poses


def test_an_encoder_that_sees_no_difference_names_nobody():
    assert reach(fit_tail(np.ones(50)), 0.01) > 1


def test_a_large_store_is_built_once_mapped_and_purged_with_a_person(data, monkeypatch):
    def store(workers=1):
        return packing.packed(data, packing.skeleton_files(data), Cleaning(), True, workers)

    small = store()
    monkeypatch.setattr(packing, "KEEP_FROM", 0)
    assert not list(data.glob(".*")) and store(workers=2).digest == small.digest
    with monkeypatch.context() as patch:
        patch.setattr(native, "load", None)
        assert isinstance(store().frames, np.memmap) and np.array_equal(store().frames, small.frames)
    [file] = data.glob(".*")
    file.write_bytes(file.read_bytes()[:-100])
    assert store().digest == small.digest
    with file.open("rb+") as damaged:
        damaged.write(b"\xff" * 4)
    assert np.array_equal(store().frames, small.frames)
    skeletons = native.load(path := data / "person-1/walk-1.npz")
    native.save(replace(skeletons, tracks=(ideal_track(),)), path)
    assert store().digest != small.digest
    gaitpipe("enroll", data)
    gaitpipe("gallery", "forget", "person-1", "--yes", "--purge")
    assert not list(data.glob(".*"))


def test_a_launcher_runs_two_processes_to_one_run(data):
    command = [*LOOPBACK, "-m", "pipeline", "train", "--no-enroll", "--recipe", recipe(), "--minutes", "0.01"]
    done = subprocess.run(
        [sys.executable, "-m", "torch.distributed.run", *command], capture_output=True, text=True, timeout=200
    )
    assert done.returncode == 0 and "in 2 processes" in done.stderr, done.stderr
    assert done.stdout.count("Wrote") == 1 and [run.name for run in Path("runs").iterdir()] == ["strider-1"]
