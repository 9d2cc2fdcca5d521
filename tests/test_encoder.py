from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from gaitmodels.data.clean import Cleaning, clean
from gaitmodels.data.normalise import Normalise, trunk_middle
from gaitmodels.data.windows import windows
from gaitmodels.encoders.bundle import Bundle
from gaitmodels.encoders.embed import embed
from gaitmodels.encoders.spec import Normalising
from gaitmodels.errors import GaitpipeError
from gaitmodels.skeleton import MIRROR
from gaitmodels.training.calibrate import finish
from gaitmodels.training.cookbook import load_recipe
from gaitmodels.training.recipe import TrialSize
from gaitmodels.training.run import make_trainer
from pipeline.embed import Embedder
from tests.cast import NAMES, ideal_track


@pytest.fixture(scope="module")
def encoder():
    return Bundle.load().module()


@pytest.fixture(scope="module")
def walks():
    return [clean(ideal_track(name, seconds=1.6 + i, heading=i), None, Cleaning()) for i, name in enumerate(NAMES)]


@pytest.fixture(scope="module")
def clips(walks):
    return np.stack([windows(walk.stretches, 64)[0] for walk in walks])


def test_the_shipped_encoder_is_small_and_matches_its_recipe():
    bundle = Bundle.load()
    assert len(bundle.data) < 10_000_000 and bundle.spec == load_recipe("shipped").encoder


@given(st.floats(0.2, 10), st.floats(-2000, 2000), st.booleans())
def test_place_size_and_mirroring_do_not_matter(encoder, clips, scale, shift, mirror):
    moved = clips * np.float32([scale, scale, 1]) + np.float32([shift, -shift, 0])
    moved = moved[:, :, MIRROR] * np.float32([-1, 1, 1]) if mirror else moved
    np.testing.assert_allclose(encoder.run(moved), encoder.run(clips), atol=3e-3)


def test_batch_mates_and_padding_do_not_matter(encoder, clips):
    np.testing.assert_allclose(encoder.run(clips[:1, :40]), encoder.run(clips)[:1], atol=1e-4)


def test_empty_and_collapsed_clips_give_no_nan(encoder):
    assert np.isfinite(encoder.run(np.stack([np.zeros((64, 17, 3), "f"), np.ones((64, 17, 3), "f")]))).all()


def test_normalising_can_be_turned_off(clips):
    joints, _ = Normalise(Normalising(False, False, False))(torch.from_numpy(clips))
    np.testing.assert_array_equal(joints, clips)


def test_the_converted_encoder_agrees_with_torch(encoder, walks):
    np.testing.assert_allclose(Embedder(Bundle.load())(walks), embed(walks, encoder.spec, encoder.run), atol=1e-4)


def test_the_network_beats_itself_at_random_weights():
    recipe = load_recipe("shipped")
    recipe = replace(recipe, trial=TrialSize(4, 30, 0.0))
    (untrained := make_trainer(recipe, None, torch.device("cpu"))).measure()
    encoders = (untrained.encoder.eval(), Bundle.load().module())
    before, after = (finish(encoder.with_features(0), recipe).rank_1 for encoder in encoders)
    assert after > before + 0.15


def test_the_path_keeps_the_rise_and_fall_and_not_the_travel(clips):
    poses, present = (own[0] for own in Normalise(Normalising(by="path"))(torch.from_numpy(clips)))
    surge, rise = trunk_middle(poses[present])[:, :2].T
    assert 0.004 < rise.std() < 0.02 and surge.abs().max() < 0.03


@given(st.floats(-8, 8), st.floats(-2, 2))
def test_a_steady_pan_does_not_matter(encoder, clips, across, down):
    moved = clips + np.arange(64, dtype="f")[:, None, None] * np.float32([across, down, 0])
    np.testing.assert_allclose(encoder.run(moved), encoder.run(clips), atol=3e-3)


def test_a_damaged_encoder_is_named():
    Path("cut.safetensors").write_bytes(Bundle.load().data[:-1000])
    with pytest.raises(GaitpipeError, match=r"cut\.safetensors are damaged"):
        Bundle.load("cut.safetensors").module()
    with pytest.raises(GaitpipeError, match="junk is damaged"):
        Bundle.parse(b"\xff" * 99, "junk")
