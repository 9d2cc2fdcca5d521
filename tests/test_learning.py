"""The parts of a training step."""

import subprocess
import sys
from dataclasses import replace
from itertools import product
from pathlib import Path

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from safetensors.torch import load_file

from gaitmodels.data import augment
from gaitmodels.data.augment import Augmentation
from gaitmodels.encoders.networks import MODELS
from gaitmodels.simulate.dice import Dice
from gaitmodels.skeleton import LEFT_WRIST, RIGHT_WRIST
from gaitmodels.training import batches
from gaitmodels.training.cookbook import load_recipe
from gaitmodels.training.losses import supcon, triplet
from gaitmodels.training.optimise import Muon, rate_share
from tests.trainee import LOOPBACK, recipe, trainer
from tools.bench_learning import rank_1

ROOT = Path(__file__).resolve().parent.parent
LABELS = torch.tensor([0, 1, 0, 2, 1, 0, 2, 2, 2])


@pytest.mark.parametrize("temperature", [0.1, 0.001])
def test_supcon_is_the_papers_formula(temperature):
    embeddings = Dice(0).normal(9, 8)
    unit = torch.nn.functional.normalize(embeddings.double())
    scores, others = (unit @ unit.T / temperature).fill_diagonal_(-torch.inf).log_softmax(1), ~torch.eye(9, dtype=bool)
    plain = -np.mean([scores[i, (LABELS[i] == LABELS) & others[i]].mean() for i in range(9)])
    assert supcon(embeddings, LABELS, temperature).item() == pytest.approx(plain, rel=1e-4)


def test_triplet_is_the_mean_of_the_hinges_that_are_not_zero():
    unit = torch.nn.functional.normalize(Dice(0).normal(9, 8))
    triplets = [(a, p, n) for a, p, n in product(range(9), repeat=3) if a != p and LABELS[a] == LABELS[p] != LABELS[n]]
    terms = [(unit[a] - unit[p]).norm() - (unit[a] - unit[n]).norm() + 0.02 for a, p, n in triplets]
    assert triplet(3 * unit, LABELS, 0.02).item() == pytest.approx(np.mean([t for t in terms if t > 0]), rel=1e-4)
    triplet(equal := torch.ones(36, 8, requires_grad=True), LABELS.repeat(4), 0.02).backward()
    assert equal.grad.isfinite().all() and triplet(torch.eye(3)[LABELS], LABELS, 0.02) == 0


@pytest.mark.parametrize(
    ("name", "each", "options"),
    [
        ("gaitpt-casia-b", 7, {"max_lr": 1e-2, "step_size_up": 15, "mode": "exp_range", "gamma": 0.995}),
        ("gait-vit-text-casia-b", 1, {"max_lr": 1e-3, "step_size_up": 140}),
    ],
)
def test_the_papers_schedules_are_torchs_cyclic_ones(name, each, options):
    settings = load_recipe(name)
    schedule = replace(settings.schedule, steps=settings.schedule.steps or 200 * each)
    optimiser = torch.optim.SGD([torch.zeros(1, requires_grad=True)])
    theirs = torch.optim.lr_scheduler.CyclicLR(optimiser, 1e-4, **options)
    for step in range(schedule.steps):
        assert settings.optimiser.learning_rate * rate_share(schedule, step) == pytest.approx(theirs.get_last_lr()[0])
        if (step + 1) % each == 0:
            optimiser.step()
            theirs.step()


@pytest.mark.parametrize("shape", [(16, 48), (48, 16)])
def test_muon_is_torchs(shape):
    dice, weights = Dice(0), [torch.ones(shape, requires_grad=True) for _ in range(2)]
    ours = Muon([{"params": weights[:1], "lr": 0.1}], 0.05, bf16=False)
    theirs = torch.optim.Muon(weights[1:], 0.1, 0.05, adjust_lr_fn="match_rms_adamw")
    for _ in range(3):
        weights[0].grad = weights[1].grad = dice.normal(*shape)
        ours.step()
        theirs.step()
    torch.testing.assert_close(*weights, atol=0.01, rtol=0)
    assert weights[0].std() > 0.03


def test_tuning_lowers_the_rate_toward_the_input():
    one = trainer(recipe("gaitpt", init="any", batch={"people": 0}, optimiser={"kind": "adamw", "learning_rate": 1}))
    peaks = {p: group["peak"] for group in one.optimisers[0].param_groups for p in group["params"]}
    body = one.encoder.network.body
    blocks = [
        block
        for stage in body.stages.values()
        for part in (stage.spatial, stage.temporal)
        if part
        for block in part[:-1]
    ]
    ordered = [body.stages["1"].project.weight, *(block.mlp[0].weight for block in blocks), body.head.weight]
    assert [peaks[weight] for weight in ordered] == pytest.approx([0.1 * 0.9**back for back in range(8, -1, -1)])


@given(st.lists(st.integers(1, 300), min_size=1, max_size=9), st.floats(0.1, 3), st.booleans(), st.integers(0, 99))
def test_a_crop_stays_inside_its_stretch_at_its_pace(lengths, pace, reverse, seed):
    settings = Augmentation(paces=(pace,), shortest=1, reverse=reverse)
    places, used = augment.crop(torch.tensor(lengths), 16, settings, Dice(seed))
    for own, kept, length in zip(places, used, lengths, strict=True):
        assert 0 <= own.min() <= own.max() <= length - 1 and abs(kept.sum() - min(16, (length - 1) // pace + 1)) <= 1
        np.testing.assert_allclose(own[kept].diff(), -pace if reverse else pace, atol=1e-3)


def test_mirroring_swaps_the_sides_in_place():
    clips = Dice(0).uniform(1, 100, 3, 8, 17, 3)
    clips[:, 5] = 0
    other = augment.mirror(clips, 1, Dice(0))
    torch.testing.assert_close(augment.mirror(other, 1, Dice(0)), clips, atol=1e-4, rtol=0)
    assert torch.equal(other[:, :, LEFT_WRIST, 1:], clips[:, :, RIGHT_WRIST, 1:]) and not other[:, 5].any()


def test_noise_and_lost_joints_come_at_their_rates():
    settings = Augmentation(noise=0.005, shift=0, drop_joints=0.05, drop_chance=0.5)
    poses = augment.disturb(torch.ones(400, 32, 17, 3), torch.ones(400, 32, dtype=bool), settings, Dice(0))
    lost = poses[..., 2] == 0
    assert lost.flatten(1).any(1).float().mean() == pytest.approx(0.5, abs=0.08)
    assert lost.sum() / lost.flatten(1).any(1).sum() / (32 * 17) == pytest.approx(0.05, abs=0.005)
    assert poses[~lost][:, :2].std() == pytest.approx(0.005, rel=0.05)


def test_batches_are_balanced_oversampled_and_never_hold_what_is_left_out(simulated):
    batching = {"people": 3, "walks": 2, "views": 2, "simulated": 0}
    for oversample, share in (({}, 0.5), ({"day-2": 5}, 0.8)):
        sampler = (one := trainer(recipe(batch={**batching, "oversample": oversample}), simulated)).batches.sampler
        store, drawn = one.batches.store, np.concatenate([sampler(np.random.default_rng(n)) for n in range(300)])
        later = [store.sources[file].condition == "day-2" for file in store.origins[drawn, 0]]
        assert np.mean(later) == pytest.approx(share, abs=0.12)
    batch = one.batches(3)
    assert batch.labels.unique(return_counts=True)[1].tolist() == [4] * 3 and batch.poses.shape == (12, 32, 17, 3)
    assert torch.equal(batch.poses, one.batches(3).poses) and not torch.equal(batch.poses[0], batch.poses[1])
    one.batches.resident = torch.tensor(store.frames)  # as on a GPU
    assert torch.equal(batch.poses, one.batches(3).poses)


def test_a_repeated_batch_depends_on_its_step_alone(monkeypatch):
    monkeypatch.setattr(batches, "ROUND", 2)
    plain, twice = (trainer(recipe(batch={"people": 0, "repeats": repeats})).batches for repeats in (1, 2))
    for step, number in ((7, 3), *enumerate((0, 1, 0, 1, 2, 3, 2, 3, 4))):
        assert torch.equal(twice(step).poses, plain(number).poses)


@pytest.mark.parametrize("model", MODELS)
def test_each_model_learns(model):
    sections = {"batch": {"people": 0, "simulated": 12}, "optimiser": {"learning_rate": 0.005}}
    one = trainer(recipe(model, schedule={"steps": 80}, **sections))
    before = rank_1(one)
    for step in range(80):
        one.step(step)
    assert rank_1(one) > before + 0.04


def test_two_processes_give_the_gradients_of_one(simulated):
    common = {"batch": {"people": 3, "walks": 3, "simulated": 2}, "optimiser": {"mixed_precision": False, "clip": 0}}
    recipes = [
        recipe("strider", "supcon.yaml", loss={"projection": 8}, **common),
        recipe("vit", "triplet.yaml", loss={"kind": "triplet"}, **common),
    ]
    launch = [sys.executable, "-m", "torch.distributed.run", *LOOPBACK, ROOT / "tests/trainee.py", simulated, *recipes]
    subprocess.run(launch, check=True, timeout=200)
    for name in recipes:
        one = trainer(name, simulated)
        one.backward(one.batches(0), 0)
        expected = {**one.state(), **{key: p.grad for key, p in one.model.named_parameters()}}
        for rank in (0, 1):
            for key, value in load_file(f"{name}.{rank}").items():
                if not key.endswith("num_batches_tracked"):
                    torch.testing.assert_close(value, expected[key], atol=2e-5, rtol=1e-3, msg=key)
