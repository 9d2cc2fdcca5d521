"""Which walks a study trains on and which it tests on. They are the same in every arm, and no person is in both."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from gaitmodels.data.clean import Cleaning
from gaitmodels.datasets.labels import Label
from gaitmodels.errors import CallError
from pipeline import evaluate
from pipeline.studies.arms import Arm
from pipeline.wording import some

ABSENT = "it is not in this arm"


@dataclass(frozen=True)
class Split:
    """Walks by their keys."""

    training: frozenset[str]
    test: frozenset[str]


def every_key(arms: Sequence[Arm]) -> set[str]:
    return {key for arm in arms for key in arm.labels}


def unusable(arms: Sequence[Arm], cleaning: Cleaning, workers: int) -> dict[str, dict[str, str]]:
    """For each arm, why it cannot use each walk that it lacks or that its poses fail on."""
    everything, found = every_key(arms), {}
    for arm in arms:
        own, protocol = dict.fromkeys(sorted(everything - set(arm.labels)), ABSENT), arm.listing.protocol
        for tested in (True, False):  # only test walks are held to the protocol's length
            if names := [walk.name for walk in arm.listing.labels if protocol.takes(walk, "test") == tested]:
                reasons = evaluate.unusable(
                    arm.listing.only(walks=names), cleaning, protocol.shortest * tested, workers
                )
                own |= {arm.keys[name]: reason for name, reason in reasons.items()}
        found[arm.name] = own
    return found


def divide(arms: Sequence[Arm], folds: int, *, trains: bool) -> list[Split]:
    """The protocol's split. Where it has none, each group of people is tested once, after training on the others."""
    protocol, others = arms[0].listing.protocol, [arm.labels for arm in arms[1:]]
    labels = {key: walk for key, walk in arms[0].labels.items() if all(key in own for own in others)}
    if not labels:
        examples = "; ".join(f"{arm.name} has {some(list(arm.labels))}" for arm in arms)
        raise CallError(f"The arms have no walk in common: {examples}. Give each walk the same path in every arm.")
    tested = frozenset(key for key, walk in labels.items() if protocol.takes(walk, "test"))
    if protocol.side or not trains:
        training = frozenset(key for key, walk in labels.items() if trains and protocol.takes(walk, "train"))
        if not tested or (trains and not training):
            lacking = "training" if tested else "test"
            raise CallError(
                f"{arms[0].listing.folder} has none of the {lacking} people of the protocol {protocol.name}."
            )
        return [Split(training, tested)]
    walks = _grouped({key: (labels[key].subject,) for key in tested})
    several = [own for own in walks if len(own) > 1]
    if len(several) < 2 * folds:
        way = "Add people, or pass --zero-shot" + ", or fewer --folds" * (folds > 2)
        raise CallError(
            f"Training on some people and testing on others, in {folds} folds, takes {2 * folds} people with two "
            f"videos each, and there are {len(several)}. {way}."
        )
    dealt = [several[row] for row in np.random.default_rng(0).permutation(len(several))]
    dealt += [own for own in walks if len(own) == 1]
    tests = (frozenset(key for own in dealt[fold::folds] for key in own) for fold in range(folds))
    return [Split(tested - test, test) for test in tests]


def fewer(labels: Mapping[str, Label], keys: Collection[str], walks: int, fraction: float, seed: int) -> frozenset[str]:
    """At most `walks` per person and view, then a `fraction` of each person's. Fewer are always among the more."""
    if walks:
        keys = _first({key: (labels[key].subject, labels[key].view) for key in keys}, walks, 0, seed)
    if fraction < 1:
        keys = _first({key: (labels[key].subject,) for key in keys}, 1, fraction, seed)
    return frozenset(keys)


def _first(groups: Mapping[str, tuple[str, ...]], least: int, share: float, seed: int) -> list[str]:
    rng = np.random.default_rng(seed)
    return [
        own[row] for own in _grouped(groups) for row in rng.permutation(len(own))[: max(least, round(share * len(own)))]
    ]


def _grouped(groups: Mapping[str, tuple[str, ...]]) -> list[list[str]]:
    """Each group's keys, in an order that depends on nothing else."""
    found = defaultdict(list)
    for key in sorted(groups):
        found[groups[key]].append(key)
    return [found[group] for group in sorted(found)]
