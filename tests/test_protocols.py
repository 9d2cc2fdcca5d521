"""The protocols and their figures, against values worked out by hand and against plain loops."""

import itertools
import json
from pathlib import PurePath
from statistics import mean

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pytest import approx

from gaitmodels.datasets.labels import Label, label
from gaitmodels.errors import GaitpipeError
from gaitmodels.evaluation import chance, open_set, proportions, ranking
from gaitmodels.evaluation.calibration import Calibration
from gaitmodels.evaluation.matching import Matcher, earns_a_name
from gaitmodels.evaluation.protocols import PROTOCOLS
from gaitmodels.evaluation.resampling import Resampling, interval
from gaitmodels.evaluation.results import Evaluation
from gaitmodels.evaluation.scoring import Embedded, score
from gaitmodels.simulate.tracks import as_track
from tests.others import walker

SEEDS = st.integers(0, 2**32)
CASIA = {"NM": ["nm-05", "nm-06"], "BG": ["bg-01", "bg-02"], "CL": ["cl-01", "cl-02"]}
ENROLLED = ["nm-01", "nm-02", "nm-03", "nm-04"]


def unit(vectors):
    return (vectors / np.linalg.norm(vectors, axis=1, keepdims=True)).astype(np.float32)


def scored(protocol, walks, vectors, /, left_out=()):
    shapes = np.random.default_rng(0).normal(size=(len(walks), proportions.SIZE))
    reasons = dict.fromkeys(left_out, "too brief")
    vectors, seconds = np.array(vectors, np.float32), np.ones(len(walks))
    return score(
        Embedded(PROTOCOLS[protocol], walks, vectors, shapes, seconds, Calibration((0, 0.3), (0, 0.3)), reasons)
    )


def on_a_circle(protocol, angles, **options):
    """Each walk is a direction in degrees, so the nearest can be read off."""
    radians = np.radians(list(angles.values()))
    walks = [walk if isinstance(walk, Label) else label(PurePath(walk)) for walk in angles]
    return scored(protocol, walks, np.column_stack([np.cos(radians), np.sin(radians)]), **options)


def values(figures):
    return {name: figure.value for name, figure in figures.items()}


def named(dataset, subject="", split="test", **labels):
    return label(PurePath("x"), {"dataset": dataset, "subject": subject, "split": split, **labels})


def everyone(dataset, people):
    """The test walks of so many people."""
    if dataset == "casia-b":
        names = itertools.product(range(75, 75 + people), ENROLLED + sum(CASIA.values(), []), (0, 90, 180))  # noqa: RUF017
        return [label(PurePath(f"{person:03}-{walk}-{view:03}.avi")) for person, walk, view in names]
    if dataset == "fvg":
        takes = [(1 + (person > 147), person) for person in range(137, 137 + people)]
        return [label(PurePath(f"session{a}/{b:03}_{video:02}")) for a, b in takes for video in range(1, 13)]
    people = [f"{2 * number:05}" for number in range(1, people + 1)]
    if dataset == "oumvlp":
        takes = itertools.product(people, ("00", "01"), ("000", "015", "270"))
        return [named(dataset, person, condition=sequence, view=view) for person, sequence, view in takes]
    if dataset == "grew":
        return [named(dataset, person, sequence=name) for person in people for name in "ba"]
    if dataset == "gait3d":
        return [named(dataset, one, "test" if n else "probe", sequence=f"seq{n}") for one in people for n in range(4)]
    return [label(PurePath(f"{person}/day{number % 2}/{number}.mp4")) for person in people for number in range(4)]


def test_casia_b_by_hand():
    angles = {
        **{"075-nm-01-000": 0, "076-nm-01-000": 90},
        **{"075-nm-01-090": 10, "076-nm-01-090": 100},
        **{"075-nm-01-180": 140, "076-nm-01-180": 50},
        # Against the views 090 and 180: right and wrong, then right and right, then wrong and right.
        **{"075-nm-05-000": 20, "076-nm-05-000": 80, "075-bg-01-000": 135},
        "076-cl-01-090": 0,  # wrong against 000, and right against 180
        "077-cl-01-090": 200,  # never enrolled: a miss
    }
    for protocol in ("casia-b", "casia-b-gaitpt"):
        result = on_a_circle(protocol, angles)
        assert result.matrix["NM"] == {"000": {"090": 1, "180": 0.5}} and result.unmatched == 1
        assert values(result.conditions) == approx({"NM": 0.75, "BG": 0.5, "CL": 0.25})
        assert result.figures["rank_1"].value == approx(0.5) and result.conditions["CL"].chance == approx(0.25)
    pooled = on_a_circle("casia-b-gait-vit", angles)
    assert values(pooled.conditions) == {"NM": 1, "BG": 1, "CL": 0} and not pooled.matrix


def test_fvg_by_hand():
    angles = {
        **{"session1/140_02": 0, "session1/141_02": 90, "session2/150_02": 180, "session2/151_02": 270},
        **{"session1/140_04": 10, "session1/141_09": 10, "session2/150_05": 170},  # speed: right, wrong, right
        "session1/140_10": 200,  # bag: wrong; among session 1 alone too
        "session1/141_11": 150,  # bag: wrong, but right among session 1 alone
        "session2/150_07": 100,  # clothes: wrong, but right among session 2 alone
        "session2/151_12": 260,  # clutter: right
        "session2/151_01": 0,  # in the true ALL alone: wrong
        "session3/140_02": 5,  # a year later: right
    }
    for protocol in ("fvg", "fvg-gaitnet"):
        expected = {"WS": 2 / 3, "CB": 0, "CL": 0, "CBG": 1, "ALL": 4 / 9}
        assert values(on_a_circle(protocol, angles).conditions) == approx(expected)
    expected = {"WS": 2 / 3, "CB": 0.5, "CL": 1, "CBG": 1, "ALL": 3 / 4}
    assert values(on_a_circle("fvg-gait-vit", angles).conditions) == approx(expected)


def test_gait_vits_fvg_has_its_papers_probe_counts():
    walks = [walk for walk in everyone("fvg", 90) if PROTOCOLS["fvg-gait-vit"].takes(walk, "test")]
    sizes = [(len(trial.gallery), len(trial.probes)) for trial in PROTOCOLS["fvg-gait-vit"].trials(walks)]
    assert sizes == [(89, 300), (11, 33), (78, 234), (78, 234), (89, 300)]


def test_grew_by_hand():
    takes = {("00001", "Zz"): 0, ("00001", "aA"): 50, ("00002", "b"): 80, ("00002", "a"): 60, ("00003", "a"): 200}
    angles = {named("grew", person, sequence=name): angle for (person, name), angle in takes.items()}
    probes = {named("grew", split="probe", sequence=name): angle for name, angle in (("p", 62), ("q", 0))}
    for protocol in ("grew", "grew-gaitpt"):
        result = on_a_circle(protocol, angles | probes, left_out=[6])
        assert result.outcomes.rank.tolist() == [2, 1] and result.cmc.values[:2] == [0.5, 1]
        assert result.submission == [
            ["videoId", *(f"rank{rank}" for rank in range(1, 21))],
            ["p", "2", "1", "2", "1", "3", *"0" * 15],
            ["q", *"0" * 20],
        ]
    distractor = {named("grew", split="distractor", sequence="d"): 79}
    assert on_a_circle("grew-distractors", angles | distractor).outcomes.rank.tolist() == [3, 2]
    # With its first sequence left out, the second is still a probe, and a miss.
    assert on_a_circle("grew", angles, left_out=[0]).outcomes.rank.tolist() == [0, 1]


def test_gait3d_by_hand():
    angles = {named("gait3d", person, sequence=f"seq{n}"): 10 * n for n, person in enumerate("babbab", 1)}
    angles |= {named("gait3d", "a", "probe", sequence="seq0"): 0, named("gait3d", "c", "probe", sequence="seq0"): 90}
    expected = {"rank_1": 0, "rank_5": 1, "map": 0.45, "minp": 0.4}  # its matches are at the ranks 2 and 5
    for protocol, share in (("gait3d", 1), ("gait3d-gaitpt", 0.5)):  # the latter counts c as a miss
        figures = values(on_a_circle(protocol, angles).figures)
        assert {key: figures[key] / share for key in expected} == approx(expected)


def test_oumvlp_by_hand():
    takes = {
        **{
            ("00002", "01", "000"): 0,
            ("00004", "01", "000"): 90,
            ("00002", "01", "015"): 90,
            ("00004", "01", "015"): 0,
        },
        **{("00002", "00", "000"): 80, ("00004", "00", "000"): 70},  # against 015: right, wrong
        **{("00002", "00", "030"): 10, ("00006", "00", "030"): 10},  # the first is right against 000 alone
    }
    result = on_a_circle(
        "oumvlp", {named("oumvlp", a, condition=b, view=c): angle for (a, b, c), angle in takes.items()}
    )
    assert result.matrix == {"": {"000": {"015": 0.5}, "030": {"000": 0.5, "015": 0}}} and not result.conditions
    assert result.figures["rank_1"].value == approx((0.5 + 0.25) / 2)


def test_a_folder_by_hand():
    angles = {"ann/mon/1": 0, "ann/mon/2": 10, "ann/tue/1": 100, "bob/mon/1": 70, "bob/tue/1": 175, "cat/tue/1": 270}
    result = on_a_circle("folder", angles)
    assert result.outcomes.rank.tolist() == [1, 1, 3, 4, 3] and (result.probes, result.unmatched) == (5, 1)
    assert result.figures["rank_1"].chance == approx((3 * 2 / 5 + 2 * 1 / 5) / 5)
    assert values(on_a_circle("conditions", angles).conditions) == approx({"mon": 1 / 3, "tue": 0.5})
    fewer = on_a_circle("folder", angles, left_out=[0])
    assert fewer.outcomes.rank.tolist() == [2, 3, 3, 3] and fewer.reasons == {"too brief": 1}
    with pytest.raises(GaitpipeError, match="nothing to score"):
        on_a_circle("folder", angles, left_out=[3, 4, 5])
    again = Evaluation.from_json(result.to_json())
    assert again.summary() == result.summary() and again.outcomes.cells == result.outcomes.cells
    assert json.loads(json.dumps(result.summary(), allow_nan=False))["figures"]["rank_1"]["value"] == 0.4


@settings(max_examples=8)
@given(SEEDS, st.sampled_from(["casia-b", "casia-b-gaitpt", "casia-b-gait-vit"]))
def test_casia_b_agrees_with_plain_loops(seed, protocol):
    rng, walks = np.random.default_rng(seed), everyone("casia-b", 4)
    vectors = unit(rng.normal(size=(len(walks), 3)))
    vectors *= rng.uniform(0.5, 1, (len(walks), 1)) if protocol == "casia-b-gaitpt" else 1
    gone = rng.choice(len(walks), 5, replace=False).tolist()
    kept = [(walk, vector) for row, (walk, vector) in enumerate(zip(walks, vectors, strict=True)) if row not in gone]
    pooled, views = protocol == "casia-b-gait-vit", {"000", "090", "180"}

    def accuracy(conditions, view, others):
        gallery = [pair for pair in kept if pair[0].condition in ENROLLED and pair[0].view in others]
        return mean(
            min(gallery, key=lambda pair: np.linalg.norm(pair[1] - vector, 1 if pooled else 2))[0].subject
            == walk.subject
            for walk, vector in kept
            if walk.condition in conditions and walk.view == view
        )

    def by_view(conditions, view):
        galleries = [views - {view}] if pooled else [{other} for other in views - {view}]
        return mean(accuracy(conditions, view, others) for others in galleries)

    result = scored(protocol, walks, vectors, gone)
    for name, conditions in CASIA.items():
        assert values(result.views[name]) == approx({view: by_view(conditions, view) for view in views})
    assert result.figures["rank_1"].value == approx(
        mean(by_view(own, view) for own in CASIA.values() for view in views)
    )


@pytest.mark.parametrize("name", [name for name, protocol in PROTOCOLS.items() if protocol.trials])
def test_random_embeddings_score_chance_and_perfect_ones_score_1(name):
    dataset, rng = PROTOCOLS[name].dataset, np.random.default_rng(1)
    walks = everyone(dataset, {"casia-b": 20, "grew": 60}.get(dataset, 40))
    rounds = [scored(name, walks, unit(rng.normal(size=(len(walks), 16)))) for _ in range(4)]
    for key in {"rank_1", "rank_5", "rank_20", "map", "minp", "eer"} & rounds[0].figures.keys():
        luck = rounds[0].figures[key].chance
        spread = (luck * (1 - luck) / (4 * rounds[0].probes)) ** 0.5
        assert mean(result.figures[key].value for result in rounds) == approx(luck, abs=4 * spread + 1e-6), key
    people = np.unique([walk.subject for walk in walks], return_inverse=True)[1]
    perfect = values(scored(name, walks, np.eye(people.max() + 1)[people]).figures)
    assert [perfect[key] for key in ("rank_1", "eer", "dir_at_1", "named_rightly", "strangers_named")] == [
        1,
        0,
        1,
        1,
        0,
    ]


@settings(max_examples=25)
@given(SEEDS, st.sampled_from([name for name, own in PROTOCOLS.items() if own.trials]), st.floats(0, 0.9))
def test_any_part_of_a_data_set_gives_the_same_shares_in_any_order_or_a_message(seed, name, lost):
    rng = np.random.default_rng(seed)
    walks = [walk for walk in everyone(PROTOCOLS[name].dataset, 4) if rng.random() >= lost / 2]
    vectors, gone = unit(rng.normal(size=(len(walks), 4))), rng.random(len(walks)) < lost
    results = []
    for order in (np.arange(len(walks)), rng.permutation(len(walks))) if walks else ():
        try:
            result = scored(name, [walks[row] for row in order], vectors[order], np.flatnonzero(gone[order]).tolist())
        except GaitpipeError as error:
            assert "nothing to score" in str(error)
            continue
        assert all(0 <= own.low <= own.value <= own.high <= 1 + 1e-6 for own in result.figures.values())
        assert result.walks == (~gone).sum() and not gone[order][result.outcomes.walk].any()
        results.append(result.cmc.values)
    assert not results or results[0] == approx(results[1])


def test_equal_embeddings_earn_nothing():
    figures = values(on_a_circle("folder", dict.fromkeys(everyone("", 3), 0)).figures)
    assert (figures["rank_1"], figures["eer"], figures["dir_at_1"]) == (0, 0.5, 0)


@pytest.mark.parametrize(
    ("name", "last", "train", "test"),
    [
        ("casia-b", 124, range(1, 75), range(75, 125)),
        ("casia-b-gaitpt", 124, range(1, 75), range(75, 125)),
        ("casia-b-gait-vit", 124, range(1, 63), range(63, 125)),
        ("fvg", 226, range(1, 137), range(137, 227)),
        ("fvg-gait-vit", 226, range(1, 137), range(137, 226)),
        ("fvg-gaitnet", 226, 136, 90),
        ("oumvlp", 10307, 5153, 5154),
    ],
)
def test_nobody_is_on_both_sides(name, last, train, test):
    protocol = PROTOCOLS[name]
    walks = {number: Label("", protocol.dataset, f"{number:03}") for number in range(1, last + 1)}
    sides = [[number for number, walk in walks.items() if protocol.takes(walk, part)] for part in ("train", "test")]
    assert not set(sides[0]) & set(sides[1])
    for side, expected in zip(sides, (train, test), strict=True):
        assert len(side) == expected if isinstance(expected, int) else side == list(expected)


@given(SEEDS, st.sampled_from(["cosine", "euclidean", "l1"]), st.integers(1, 40), st.integers(1, 200))
def test_ranking_agrees_with_a_full_sort(seed, metric, rows, block):
    rng = np.random.default_rng(seed)
    probes, gallery = (rng.integers(-2, 3, (count, 3)).astype(np.float32) for count in (9, rows))  # with many ties
    people, videos = ([rng.integers(low, 5, len(own)) for own in (probes, gallery)] for low in (-1, 0))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(ranking, "BLOCK", block)
        options = {"videos": tuple(videos), "metric": metric}
        found = ranking.match(probes, gallery, *people, precision=True, top=3, samples=4, **options)
        assert (ranking.match(probes, gallery, *people, **options).ranks == found.ranks).all()
    for row, probe in enumerate(probes):
        gaps = gallery - probe
        scores = {"cosine": gallery @ probe, "euclidean": 1 - (gaps**2).sum(1) / 2, "l1": -abs(gaps).sum(1)}[metric]
        allowed, mates = np.flatnonzero(videos[1] != videos[0][row]), (people[1] == people[0][row]) & (people[1] >= 0)
        order = sorted(allowed, key=lambda other: (-scores[other], mates[other]))
        places = [place for place, other in enumerate(order, 1) if mates[other]]
        assert (found.ranks[row], found.candidates[row]) == (min(places, default=np.inf), len(allowed))
        assert found.ap[row] == approx(mean(n / place for n, place in enumerate(places, 1)) if places else 0)
        assert found.inp[row] == approx(len(places) / max(places, default=1))
        assert found.nearest[row].tolist() == [*sorted(allowed, key=lambda other: -scores[other]), -1, -1, -1][:3]
        for sample, own in ((found.genuine, True), (found.impostor, False)):
            assert set(sample[row]) <= {-np.inf, *scores[allowed[mates[allowed] == own]]}


@given(st.integers(1, 7), st.data())
def test_chance_is_the_mean_over_all_orders(rows, data):
    mates = data.draw(st.integers(1, rows))
    orders = list(itertools.combinations(range(1, rows + 1), mates))
    assert chance.cmc(9, mates, rows) == approx([mean(own[0] <= rank for own in orders) for rank in range(1, 10)])
    precisions = (mean(n / place for n, place in enumerate(own, 1)) for own in orders)
    assert chance.average_precision(mates, rows) == approx(mean(precisions))
    assert chance.inverse_negative_penalty(mates, rows) == approx(mean(mates / own[-1] for own in orders))


def test_the_open_set_figures_of_known_distributions():
    rng, count = np.random.default_rng(0), 20_000
    genuine, impostor = rng.normal(2, 1, (count, 1)), rng.normal(0, 1, (count, 1))
    ranks, blank = np.where(genuine > impostor, 1, 2)[:, 0], np.zeros(count)
    matches = ranking.Matches(
        ranks, blank, blank, genuine[:, 0], impostor[:, 0], blank, blank, blank, genuine, impostor
    )
    people = Resampling(np.arange(count) % 50)
    assert open_set.equal_error_rate(matches, people)[0] == approx(0.1587, abs=0.006)  # one deviation from each mean
    passed = (genuine > np.sort(impostor[:, 0])[-201]) & (genuine > impostor)  # 200 strangers pass
    assert open_set.identification_rate(matches, people)[0] == approx(passed.mean())


@given(SEEDS)
def test_names_are_those_of_a_gallery_with_the_person_and_without(seed):
    rng, calibration = np.random.default_rng(seed), Calibration((0, 0.3), (0, 0.3))
    people = rng.permutation([0, 0, 0, 1, 1, 2, 2, 3])
    vectors, seconds = unit(rng.normal(size=(4, 4))[people] + rng.normal(size=(8, 4))), rng.uniform(1, 2, 8)

    def name(row, others):
        matcher = Matcher(vectors[others], people[others], seconds[others])
        scores = matcher(vectors[row])
        return matcher.people[scores.argmax()] if earns_a_name(scores, calibration.threshold(len(scores))) else None

    for row in np.flatnonzero(people != 3):
        rest = np.delete(np.arange(8), row)
        given, stranger = name(row, rest), name(row, people != people[row])
        for gallery in (rest, np.arange(8)):
            [found] = open_set.names(vectors, people, seconds, np.array([row]), gallery, calibration).tolist()
            assert found == [given == people[row], given not in (None, people[row]), stranger is not None]


def test_an_interval_is_as_wide_as_its_people_are_few():
    hits = np.arange(40) < 30
    assert interval(hits, np.arange(40)) == approx((0.75, 0.75 - 0.134, 0.75 + 0.134), abs=0.02)  # 1.96 standard errors
    assert interval(hits.repeat(25), np.arange(40).repeat(25)) == approx(interval(hits, np.arange(40)))


def test_proportions_ignore_place_size_and_missing_joints():
    joints = walker()[..., :2]
    usual = proportions.measure([as_track(joints, 25)])
    assert proportions.measure([as_track(joints * 3 + 50, 25)]) == approx(usual, abs=1e-4)
    assert sum(usual[2:5]) == approx(1, abs=0.02)
    (headless := as_track(joints, 25)).keypoints[:, 0] = 0
    assert np.isnan(proportions.measure([headless])).sum() == 1
    assert np.isfinite(proportions.as_embeddings(np.array([usual, proportions.measure([headless])]))).all()
