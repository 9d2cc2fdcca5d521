from pathlib import Path

import numpy as np
import pytest
import torch

from gaitmodels.data.clean import Cleaning
from gaitmodels.formats import native
from gaitmodels.simulate.camera import Views, project
from gaitmodels.simulate.clips import Simulation, training_clips
from gaitmodels.simulate.dice import Dice
from gaitmodels.simulate.faults import habitual
from gaitmodels.simulate.motion import walk
from gaitmodels.simulate.walkers import Walkers
from gaitmodels.skeleton import ANKLES, HIPS, LEFT_ANKLE, LEFT_WRIST, LIMBS, RIGHT_ANKLE, body_height
from pipeline.video import Video
from tests.cast import gaitpipe, rows


@pytest.fixture(scope="module")
def motion():
    dice = Dice(0)
    return walk(Walkers.sample(300, dice), 200, 50, dice)


def test_people_walk_like_people(motion):
    joints = motion.joints.numpy()
    assert 1.1 < motion.speed.mean() < 1.35 and 0.12 < motion.speed.std() < 0.3
    stride = joints[:, :, LEFT_ANKLE, 0] - joints[:, :, RIGHT_ANKLE, 0]
    steps_a_minute = 2 * 60 * np.abs(np.fft.rfft(stride - stride.mean(1, keepdims=True), 5000)).argmax(1) / 100
    assert 100 < steps_a_minute.mean() < 120
    arm = joints[:, :, LEFT_WRIST, 0]
    assert np.median([np.corrcoef(*pair)[0, 1] for pair in zip(arm, stride, strict=True)]) < -0.7


def test_the_standing_foot_stays_on_the_ground(motion):
    ankles = motion.joints[:, :, ANKLES].numpy()
    assert np.abs(ankles[..., 1].min(2) - 0.07).mean() < 0.02
    backward = -np.diff(ankles[..., 0], axis=1).min(2) * 50
    assert np.median(np.median(backward, 1) / motion.speed.numpy()) == pytest.approx(1, abs=0.1)


def test_limbs_keep_their_length(motion):
    for upper, lower in LIMBS[:4] + LIMBS[6:]:
        assert (motion.joints[:, :, upper] - motion.joints[:, :, lower]).norm(dim=-1).std(1).max() < 1e-4


def test_the_camera_sees_the_right_side_of_someone_walking_right(motion):
    views = Views(*torch.tensor([[0.0], [0], [10], [0], [0], [0], [0], [0]]))
    seen = project(motion.joints[:1], motion.speed[:1], views, 50)[0]
    assert seen[-1, :, 0].min() > 0 > seen[0, :, 0].max()
    assert seen[:, RIGHT_ANKLE, 2].mean() < seen[:, LEFT_ANKLE, 2].mean() and seen[0, 0, 1] < 0 < seen[0, -1, 1]


def test_the_pelvis_surges_twice_a_stride(motion):
    surge, stride = motion.joints[:, :, HIPS, 0].mean(2), motion.joints[:, :, ANKLES, 0].diff()[..., 0]
    beats = [np.abs(np.fft.rfft(own - own.mean(1, keepdim=True), 5000)).argmax(1) for own in (surge, stride)]
    assert 0.005 < surge.std(1).mean() < 0.02 and np.median(beats[0] / beats[1]) == pytest.approx(2, abs=0.1)


def test_an_estimators_habits_are_a_few_hundredths_of_the_height_and_last_through_a_day(motion):
    views = Views.sample(1, Dice(0))[[0] * 300]
    seen = project(motion.joints[:150, :60].repeat_interleave(2, 0), torch.ones(300), views, 25)
    moved = habitual(seen, 2, 25, 1, Dice(0))
    error = (moved - seen)[..., :2].numpy() / body_height(seen[..., :2].numpy())[..., None, None]
    assert 0.005 < np.median(np.linalg.norm(error, axis=-1)) < 0.04 and torch.equal(moved[..., 2], seen[..., 2])
    lasting = (error.mean(1) - error.mean((0, 1))).reshape(300, -1)
    assert (lasting[::2] * lasting[1::2]).mean() > 0.4 * lasting.var() > (lasting[2::2] * lasting[1:-1:2]).mean()


def test_a_seed_fixes_the_clips():
    people = Walkers.sample(8, Dice(0))
    first, again, other = (training_clips(people, 64, Cleaning(), Simulation(), Dice(seed)) for seed in (1, 1, 2))
    assert torch.equal(first, again) and not torch.equal(first, other)
    assert first.shape == (32, 64, 17, 3) and first.isfinite().all() and first[:, :, 0, 2].sum(1).min() >= 24


def test_simulate_writes_labelled_people_that_can_be_enrolled():
    gaitpipe("simulate", "--people", 3, "--out", "people", "--walks", 3)
    files = sorted(Path("people").glob("*/*.npz"))
    assert len(files) == 9 and native.load(files[-1]).labels.items() > {"subject": "person-3"}.items()
    gaitpipe("enroll", "people")
    assert [row["name"] for row in rows("gallery", "list")] == ["person-1", "person-2", "person-3"]
    assert "not empty" in gaitpipe("simulate", "--people", 1, "--out", "people", status=2).stderr


def test_simulate_draws_videos():
    gaitpipe("simulate", "--people", 1, "--out", "people", "--walks", 2, "--video")
    assert [len(list(Video(path))) for path in Path("people/person-1").iterdir()] == [120, 120]


def test_the_demo_names_the_enrolled_and_not_the_stranger():
    """The check of the wheel runs it with the other detector."""
    result = gaitpipe("demo")
    assert "Named 3 of 3 enrolled walkers rightly, and gave 0 wrong names" in result.stderr
    assert "simulated" in result.stderr and "nobody matches" in result.stdout
    assert len(list(Video(Path("demo/identified.mp4")))) == len(list(Video(Path("demo/clip.mp4"))))


def test_the_demo_leaves_a_users_folder_alone():
    Path("demo").mkdir()
    Path("demo/clip.mp4").write_text("mine")
    gaitpipe("demo", status=2)
    assert Path("demo/clip.mp4").read_text() == "mine"
