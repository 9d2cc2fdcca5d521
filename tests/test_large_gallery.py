"""What a gallery keeps beside its walks: summaries, which must agree with them, and checksums."""

import json
import os
import sqlite3
from contextlib import closing
from dataclasses import asdict
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

from gaitmodels.encoders.bundle import Bundle
from gaitmodels.errors import GaitpipeError
from gaitmodels.evaluation import matching
from gaitmodels.evaluation.calibration import RATES, Calibration
from gaitmodels.evaluation.matching import Matcher, Summary, unit
from gaitmodels.evaluation.rehearsal import Answers, as_strangers, from_other_clips
from gaitmodels.formats.native import Skeletons
from pipeline import review
from pipeline.gallery import Gallery
from pipeline.tables import Tables, as_walks
from tests.cast import gaitpipe
from tests.test_skeleton_file import random_track
from tools import bench_gallery

LAX = Calibration((0, 0.1), (0, 0.1))  # so that the gallery's own people set the threshold


@pytest.fixture
def add():
    """Enrols a given embedding. The encoder is only a header, so that the file is small."""
    meta = json.dumps({"version": 1, "spec": {}, "calibration": asdict(LAX)})
    header = json.dumps({"__metadata__": {"gaitpipe": meta}}).encode()
    embedder = SimpleNamespace(bundle=Bundle.parse(len(header).to_bytes(8, "little") + header, "none"))
    lengths = iter(range(1, 999))

    def add(name, embedding):
        track = random_track(1, length := next(lengths))
        walk = SimpleNamespace(seconds=1 + length % 5)
        own = SimpleNamespace(track=track, embedding=unit(embedding), walk=walk, embedder=embedder)
        Gallery().add(name, Skeletons((), {"pose": "simulated"}), [own], Path(f"{length}.npz"))

    return add


def crowd(add, people, walks, width=24):
    rng = np.random.default_rng(0)
    centres = rng.normal(size=(people, width)) + 0.7
    for person in [*range(people), *rng.integers(people, size=walks - people)]:
        add(f"p{person}", centres[person] + 0.3 * rng.normal(size=width))
    return centres


def plain_scores(walks, probes):
    """The manual's three steps, from the walks themselves."""
    embeddings, owners = walks.embeddings.astype(float), np.unique(walks.owners, return_inverse=True)[1]
    means = np.array([np.average(embeddings[owners == n], 0, walks.seconds[owners == n] ** 0.5) for n in set(owners)])
    common, axes = np.linalg.eigh(unit(means).T @ unit(means))
    damping = axes / (1 + (common - 1).clip(0) / (matching.DOUBT + len(means) / matching.CHANCE_DIRECTIONS))
    deviations = (embeddings - means[owners]) @ damping
    scatter, axes = np.linalg.eigh(deviations.T @ deviations)
    whole = damping @ axes / np.sqrt(1 + scatter / (matching.DOUBT + 2 * scatter.mean()))
    rest = (1 - matching.SHARED) / np.square(unit(means) @ damping).sum(1).clip(1 - matching.SHARED)
    return (1 + (unit(probes @ whole) @ unit(means @ whole).T - 1) / rest).clip(-1, 1)


def test_the_summary_gives_the_scores_and_thresholds_of_the_walks(add, monkeypatch):
    monkeypatch.setattr(matching, "SAMPLE", 25)
    probes = unit(crowd(add, 50, 110)).astype("f")
    for change in (lambda: None, lambda: Gallery().rename("p3", "ann"), lambda: Gallery().forget("p7")):
        change()
        index, walks = Gallery().index(), as_walks(Gallery().since(0)[1])
        np.testing.assert_allclose(index.matcher(probes), plain_scores(walks, probes), atol=1e-4)
        for rate in (0.01, 0.1):
            needed = index.matcher.threshold(LAX, rate)
            assert LAX.threshold(50, rate) < needed == pytest.approx(Matcher(*walks).threshold(LAX, rate), abs=1e-5)
    assert index.names == [{3: "ann"}.get(n, f"p{n}") for n in range(50) if n != 7]
    # Not even its rounding remembers the one who was forgotten.
    np.testing.assert_array_equal(index.matcher.summary.scatter, Summary.of(walks).scatter)


def test_resemblances_are_those_that_all_the_walks_give(add):
    centres, rng = crowd(add, 30, 60), np.random.default_rng(1)
    before, names = Gallery().latest(), [f"p{n}" for n in range(8)] + [f"new{n}" for n in range(8)]
    for number, name in enumerate(names):
        add(name, centres[number % 8 + 20] + (0.1 + number % 8 / 5) * rng.normal(size=24))
    index, rows = Gallery().since(0)
    matcher, new = Matcher(*as_walks(rows)), np.arange(before, len(rows))
    own = Answers.of(matcher.walks[new], from_other_clips(matcher, np.arange(len(rows)), new), LAX)
    alone = Answers.of(matcher.walks[new[8:]], as_strangers(matcher, matcher.owners[new[8:]]), LAX)
    close = (own.score >= matcher.threshold(LAX, RATES[1])) & ~own.right(matcher.owners[new])
    answers = zip(names, [*own.first[:8], *alone.first], [*close[:8], *alone.named], strict=True)
    expected = [(name, index.names[other - 1]) for name, other, odd in answers if odd]
    assert [(odd.name, odd.other) for odd in review.resemblances(after=before)] == expected
    assert {name[0] for name, _ in expected} == {"p", "n"} and len(expected) < len(names)


def test_enrolling_reads_only_that_persons_walks(monkeypatch):
    bench_gallery.build(Path("gallery.db"), 300)
    [clip], read, walks = bench_gallery.clips(Path("clips"), 1), set(), Tables.walks
    monkeypatch.setattr(Tables, "walks", lambda self, people: read.update(people) or walks(self, people))
    assert "has 30 people" in gaitpipe("enroll", "--name", "person-9", clip).stderr and read == {9}


def test_forgetting_leaves_nothing_in_pages_that_were_rearranged(add):
    rng, gallery = np.random.default_rng(0), Gallery()
    for number in range(60):
        add(f"{rng.integers(99)}-{'long ' * 30}{number}", rng.normal(size=24))
    for number, person in enumerate(gallery.people()[::6]):
        [walk] = gallery.walks_of(person.name)
        gallery.rename(person.name, name := f"renamed-{number}")
        gallery.forget(name)
        traces = (person.name.encode(), name.encode(), walk.fingerprint.encode(), walk.embedding[:16])
        assert not any(trace in gallery.path.read_bytes() for trace in traces)


def test_a_flipped_bit_gives_a_message_or_the_same_answer(add):
    probes, gallery = crowd(add, 3, 6, 4), Gallery()

    def identify():
        index = gallery.index()
        return index.names, index.pose, index.calibration, index.matcher(probes).tolist()

    def walks():
        return [gallery.skeletons(walk).tracks[0].keypoints.tolist() for walk in gallery.walks_of("p1")]

    right = {read: read() for read in (identify, walks, gallery.people)}
    data, rng, messages = gallery.path.read_bytes(), np.random.default_rng(0), []
    for place in rng.choice(np.flatnonzero(np.frombuffer(data, np.uint8)), 300):
        gallery.path.write_bytes(data[:place] + bytes([data[place] ^ 1 << rng.integers(8)]) + data[place + 1 :])
        for read, answer in right.items():
            try:
                assert read() == answer
            except GaitpipeError as error:
                messages.append(str(error))
    assert messages and all(message.startswith("gallery.db is ") for message in messages)


@pytest.mark.parametrize(
    "change",
    [
        "UPDATE people SET name = 'q' WHERE id = 1",
        "UPDATE walks SET person = 2 WHERE id = 1",
        "UPDATE setup SET pose = 'yolo'",
        "DELETE FROM people WHERE id = 3",
        "DELETE FROM totals",
    ],
)
def test_a_changed_row_is_damage(add, change):
    crowd(add, 3, 4)
    with closing(sqlite3.connect("gallery.db")) as db, db:
        db.execute(change)
    for command in ("list", "check", "reindex"):
        assert "gallery.db is damaged" in gaitpipe("gallery", command, status=1).stderr


def test_an_empty_file_becomes_a_private_gallery(add):
    Path("gallery.db").touch(0o644)
    assert "no gallery at gallery.db" in gaitpipe("gallery", "list", status=1).stderr
    add("ann", np.ones(3))
    assert Gallery().count() == 1 and (os.name != "posix" or Gallery().path.stat().st_mode & 0o777 == 0o600)
