from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from gaitmodels.data.clean import Cleaning, clean, present
from gaitmodels.data.swaps import repair_swaps
from gaitmodels.data.windows import windows
from gaitmodels.skeleton import ANKLES, ARMS, EARS, HIPS, LEFT_WRIST, LEGS, MIRROR, WRISTS, Track
from tests.cast import ideal_track

SIZE = (1000, 1000)
OFF = Cleaning(False, 25, 0, False, False, False, False, 0, 0, False, 0)


def part(track, rows):
    return Track(1, track.frames[rows], track.times[rows], track.keypoints[rows], track.boxes[rows])


def changed(track, change):
    keypoints = track.keypoints.copy()
    change(keypoints)
    return replace(track, keypoints=keypoints)


@given(st.floats(0, 2 * np.pi), st.sampled_from([7, 10, 25, 60]), st.sampled_from(["ann", "bob", "cat"]))
def test_walking_is_kept_from_any_side_at_any_rate(heading, fps, name):
    walk = clean(ideal_track(name, heading=heading, fps=fps), SIZE, Cleaning())
    assert walk.reason is None and walk.seconds == pytest.approx(3, abs=0.25)


def test_resampling_goes_by_time():
    fast = ideal_track(fps=50)
    [full], [thinned] = (
        clean(part(fast, rows), SIZE, Cleaning()).stretches for rows in (np.s_[:], np.r_[:60, 60:150:3])
    )
    np.testing.assert_allclose(full[..., :2], fast.keypoints[::2, :, :2], atol=1e-3)
    np.testing.assert_allclose(thinned, full[: len(thinned)], atol=1.5)


@pytest.mark.parametrize(("gap", "stretches", "missing"), [(5, 1, 0), (13, 1, 13), (40, 2, 0)])
def test_short_gaps_are_bridged_and_long_ones_are_not(gap, stretches, missing):
    walk = clean(part(ideal_track(seconds=6), np.r_[:50, 50 + gap : 150]), SIZE, Cleaning())
    assert len(walk.stretches) == stretches
    assert sum((~present(stretch)).sum() for stretch in walk.stretches) == missing


@given(st.sets(st.integers(0, 74), max_size=15), st.sampled_from([LEGS, ARMS]), st.sampled_from([0.0, 0.8, 1.57]))
def test_exchanged_limbs_are_put_back(frames, joints, heading):
    track = ideal_track(heading=heading)
    broken = track.keypoints.copy()
    for frame in frames:
        broken[frame, joints] = broken[frame, [MIRROR[joint] for joint in joints]]
    wrong = np.abs(repair_swaps(track.times, broken) - track.keypoints).max((1, 2))
    assert wrong.max() < 10  # pixels of 200: where the limbs coincide, either choice is right


def test_frames_at_the_edge_are_dropped():
    track = ideal_track(seconds=4)
    walk = clean(track, (560, 1000), Cleaning())
    assert 1.2 < walk.seconds < 3 and walk.stretches[0][..., 0].max() < 560
    assert clean(track, None, Cleaning()).seconds == 4


def test_only_the_walking_part_is_kept():
    track = ideal_track(seconds=6)
    walk = clean(changed(track, lambda k: k.__setitem__(np.s_[75:], k[75])), SIZE, Cleaning())
    assert walk.seconds == pytest.approx(3, abs=0.7)


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        (
            lambda k: k.__setitem__(np.s_[:], k[0] + np.random.default_rng(0).normal(0, 2, k.shape) * (1, 1, 0)),
            "not walking",
        ),
        (lambda k: k.__setitem__(np.s_[..., 1], 1000 - k[..., 1]), "not walking"),
        (lambda k: k.__setitem__(np.s_[:, ANKLES, 2], 0.1), "hidden"),
    ],
)
def test_reasons(change, reason):
    walk = clean(changed(ideal_track(), change), SIZE, Cleaning())
    assert reason in walk.reason and walk.stretches == ()


@pytest.mark.parametrize("heading", [0.0, 1.57])
def test_walking_on_the_spot_counts(heading):
    track = ideal_track(heading=heading)
    spot = changed(track, lambda k: k[..., :2].__isub__(k[:, HIPS, :2].mean(1, keepdims=True) - 500))
    assert clean(spot, SIZE, Cleaning()).seconds == 3


def test_jumping_jacks_and_a_shift_of_the_feet_do_not():
    track = ideal_track(heading=1.57, seconds=4)
    for spread in (15 + 15 * np.sin(6 * track.times), 30 * np.exp(-(((track.times - 2) / 0.3) ** 2))):
        keypoints = track.keypoints[[0] * 100]
        keypoints[:, ANKLES, 0] += spread[:, None] * (1, -1)
        assert "not walking" in clean(replace(track, keypoints=keypoints), None, Cleaning(min_confidence=0)).reason


def test_leaping_along_or_waving_both_arms_does_not():
    track = ideal_track(seconds=4)
    leaps = changed(track, lambda k: k[..., 1].__isub__(45 * np.abs(np.sin(4 * track.times, dtype="f"))[:, None]))
    waves = changed(track, lambda k: k.__setitem__(np.s_[:, WRISTS, 1], k[:, :1, 1] - 30))
    assert all("not walking" in clean(own, SIZE, Cleaning()).reason for own in (leaps, waves))


def test_too_few_frames_a_second():
    assert "too few frames" in clean(ideal_track(fps=3), SIZE, Cleaning()).reason


def test_missing_joints_are_not_taken_for_the_origin():
    def lose(keypoints):
        keypoints[30:32, LEFT_WRIST] = keypoints[:, EARS[0]] = 0

    track = ideal_track()
    [stretch] = clean(changed(track, lose), SIZE, Cleaning()).stretches
    assert np.abs(stretch - track.keypoints)[..., :2].max() < 10


def test_with_every_step_off_a_track_passes_unchanged():
    rng = np.random.default_rng(0)
    frames = rng.integers(1, 50, 20).cumsum()
    track = Track(1, frames, frames / 10, rng.uniform(0.1, 30, (20, 17, 3)).astype("f"), np.zeros((20, 5)))
    np.testing.assert_array_equal(clean(track, (10, 10), OFF).stretches[0], track.keypoints)


@given(st.data(), st.integers(1, 60), st.sampled_from([Cleaning(), OFF, replace(OFF, resample=True)]))
def test_any_track_gives_finite_stretches_or_a_reason(data, length, steps):
    keypoints = data.draw(arrays(np.float32, (length, 17, 3), elements=st.floats(width=32)))
    times = data.draw(arrays(float, length, elements=st.sampled_from([1e-3, 0.04, 0.04, 0.5, 1e6]))).cumsum()
    walk = clean(Track(1, np.arange(length), times, keypoints, np.ones((length, 5))), None, steps)
    assert bool(walk.reason) != bool(walk.stretches)
    assert all(np.isfinite(stretch).all() for stretch in walk.stretches)


@given(st.floats(0, 2 * np.pi), st.sampled_from([0.25, 4]), st.integers(0, 10**5))
def test_cleaning_does_not_depend_on_the_clock_or_the_scale(heading, scale, start):
    track = ideal_track(heading=heading)
    other = Track(1, track.frames, track.times + start, track.keypoints * (scale, scale, 1), track.boxes * scale)
    [ours], [theirs] = (clean(own, None, Cleaning()).stretches for own in (track, other))
    np.testing.assert_allclose(theirs / (scale, scale, 1), ours, atol=1e-2)


@given(st.integers(1, 400))
def test_windows_cover_every_frame(length):
    stretch = np.ones((length, 17, 3), np.float32) * np.arange(1, length + 1)[:, None, None]
    clips = windows([stretch], 64)
    assert clips.shape[1:] == (64, 17, 3) and set(clips[..., 0, 0].ravel()) - {0} == set(range(1, length + 1))
