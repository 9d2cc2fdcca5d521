import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from gaitmodels.encoders.bundle import Bundle
from gaitmodels.evaluation import rehearsal
from gaitmodels.evaluation.calibration import Calibration, fit_tail
from gaitmodels.evaluation.matching import Matcher, alone, unit
from gaitmodels.evaluation.rehearsal import Answers, as_enrolled, as_strangers, from_other_clips
from pipeline.embed import Embedder
from tools.cases import answers, simulated

seeds = st.integers(0, 2**32 - 1)


def crowd(rng, people, walks, *, shared=0.0, noise=0.5, width=32):
    """Unit embeddings and their owners."""
    own = rng.normal(size=(people, 1, width)) + shared + noise * rng.normal(size=(people, walks, width))
    return unit(own.reshape(-1, width)).astype("f"), np.arange(people).repeat(walks)


def matcher_of(walks, owners):
    return Matcher(walks, owners, np.ones(len(owners)))


@pytest.mark.parametrize("people", [1, 10, 1000])
@pytest.mark.parametrize("dimensions", [10, 60])
def test_the_threshold_holds_its_rate_at_any_gallery_size(people, dimensions):
    rng = np.random.default_rng(0)

    def cosines(*shape):
        return 2 * rng.beta((dimensions - 1) / 2, (dimensions - 1) / 2, shape) - 1

    tail, best = fit_tail(cosines(200_000)), cosines(4000, people).max(1)
    assert (best >= Calibration(tail, tail).threshold(people)).mean() == pytest.approx(0.01, abs=0.005)


def test_the_shipped_encoder_names_few_simulated_strangers():
    embedder = Embedder(Bundle.load())
    [walks] = simulated(1, 150, 0.5, embedder)
    for size in (1, 10, 50):
        enrolled = walks.people < size
        named = answers(walks[enrolled], walks[~enrolled], embedder.bundle.calibration).named
        assert named.mean() < 0.03
    own = answers(walks[:40:2], walks[1:40:2], embedder.bundle.calibration)
    assert own.right(walks.people[1:40:2]).mean() > 0.6


@given(seeds, st.integers(1, 30), st.integers(1, 4))
def test_scores_are_cosines_whatever_the_order_or_the_numbers_of_the_people(seed, people, each):
    rng = np.random.default_rng(seed)
    (walks, owners), (probes, _) = crowd(rng, people, each), crowd(rng, 5, 1)
    seconds, order = rng.uniform(1, 9, len(owners)), rng.permutation(len(owners))
    scores = Matcher(walks, owners, seconds)(probes)
    np.testing.assert_allclose(Matcher(walks[order], 7 * owners[order] - 3, seconds[order])(probes), scores, atol=1e-4)
    assert scores.shape == (5, people) and np.abs(scores).max() < 1.0001


@given(seeds)
def test_alone_is_the_score_in_a_gallery_of_one_walk(seed):
    walks, owners = crowd(np.random.default_rng(seed), 20, 1, shared=1)
    np.testing.assert_allclose(alone(walks @ walks[0]), matcher_of(walks[:1], owners[:1])(walks)[:, 0], atol=1e-3)


def test_what_everyone_shares_does_not_make_strangers_alike():
    walks, owners = crowd(np.random.default_rng(0), 60, 2, shared=1.5)
    matcher = matcher_of(walks[:60], owners[:60])
    assert (walks[60:] @ matcher.templates.T).mean() > 0.6 and matcher(walks[60:]).mean() < 0.1


def test_a_direction_in_which_people_vary_counts_for_less():
    rng = np.random.default_rng(0)
    own = rng.normal(size=(30, 1, 32)) + 0.5 * rng.normal(size=(30, 4, 32))
    own[..., 0] += 9 * rng.normal(size=(30, 4))
    walks = unit(own).astype("f")
    matcher, probes = matcher_of(walks[:, :3].reshape(-1, 32), np.arange(30).repeat(3)), walks[:, 3]
    plain, damped = ((own.argmax(1) == range(30)).mean() for own in (probes @ matcher.templates.T, matcher(probes)))
    assert damped > plain + 0.2


def test_a_large_gallery_of_look_alikes_raises_its_own_threshold():
    walks, owners = crowd(np.random.default_rng(0), 2100, 2, noise=0.2, width=12)
    lax = Calibration((0, 0.1), (0, 0.1))
    matcher, strangers = matcher_of(walks[:200], owners[:200]), walks[200:]
    assert (matcher(strangers).max(1) > lax.threshold(100)).mean() > 0.9
    assert Answers.of(strangers, as_enrolled(matcher, len(strangers)), lax).named.mean() < 0.02


def test_a_few_people_under_two_names_do_not_stop_the_naming():
    walks, owners = crowd(np.random.default_rng(0), 24, 4, width=64)
    twice = np.where((owners < 3) & (np.arange(96) % 2 == 0), owners + 100, owners)
    usual, doubled = (matcher_of(walks, own).threshold(Calibration()) for own in (owners, twice))
    assert usual < doubled < usual + 0.15


@given(seeds, st.integers(1, 40), st.integers(1, 40))
def test_a_probe_never_meets_its_own_clip_nor_as_a_stranger_its_own_person(seed, people, clips):
    rng = np.random.default_rng(seed)
    walks = crowd(rng, 50, 1, width=8)[0]
    owners, clip_of = rng.integers(people, size=50), rng.integers(clips, size=50)
    matcher, probes = Matcher(walks, owners, np.arange(1.0, 51)), np.flatnonzero(rng.random(50) < 0.7)
    tried = []
    for rows, rest in from_other_clips(matcher, clip_of, probes):
        kept = rest.seconds.astype(int) - 1
        for probe in probes[rows]:
            theirs = clip_of[kept][rest.owners == owners[probe]]
            assert len(theirs) and clip_of[probe] not in theirs
            tried.append(probe)
    assert sorted(tried) == [probe for probe in probes if len(set(clip_of[owners == owners[probe]])) > 1]
    for rows, rest in as_strangers(matcher, owners[probes]):
        assert not np.isin(owners[probes][rows], rest.people).any()


def test_answers_do_not_depend_on_the_block(monkeypatch):
    walks, owners = crowd(np.random.default_rng(0), 9, 3, noise=1)
    matcher, calibration = matcher_of(walks[::3], owners[::3]), Calibration((0, 0.2), (0, 0.2))
    whole = Answers.of(walks, as_enrolled(matcher, 27), calibration)
    monkeypatch.setattr(rehearsal, "BLOCK", 40)
    pieces = Answers.of(walks, as_enrolled(matcher, 27), calibration)
    assert pieces.tried.all() and (whole.first == pieces.first).all() and (whole.named == pieces.named).all()
