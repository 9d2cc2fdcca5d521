"""What a pose estimator gets wrong. An encoder that never saw these faults would take them for identity.

Sizes are shares of body height. They are set wide, since no one estimator is being imitated.
"""

import torch
from torch import Tensor
from torch.nn import functional as F

from gaitmodels import skeleton as body
from gaitmodels.simulate import habits
from gaitmodels.simulate.dice import Dice, constant
from gaitmodels.skeleton import JOINTS, MIRROR

STATURE = 1.7  # metres, for the faults that are applied before the camera

# Joints come in these kinds: the nose alone, then left and right of each other.
#              nose   eye    ear    shoulder elbow wrist  hip    knee   ankle
CONVENTION = (0.005, 0.005, 0.005, 0.007, 0.006, 0.007, 0.009, 0.007, 0.006)  # where one estimator puts a joint
CLOTHES = (0.002, 0.002, 0.003, 0.006, 0.008, 0.007, 0.008, 0.007, 0.005)  # how an outfit shifts it
SCENE = (0.002, 0.002, 0.002, 0.003, 0.004, 0.004, 0.004, 0.004, 0.003)  # how one walk's light and view shift it
JITTER = (0.002, 0.002, 0.002, 0.004, 0.006, 0.008, 0.004, 0.006, 0.007)  # from frame to frame
# Estimators learn from labels on the skin. These are their usual offsets from the joints' centres.
FORWARD = (0.000, 0.002, 0.015, 0.000, 0.003, 0.000, 0.000, 0.004, 0.014)
UPWARD = (-0.004, -0.010, -0.012, 0.010, 0.005, 0.008, -0.018, 0.000, 0.010)

_KIND = tuple((joint + 1) // 2 for joint in range(len(JOINTS)))
_SIDE = (0.0, *(-1.0, 1.0) * 8)  # left is -1
#: Head, trunk, left arm, right arm, left leg, right leg. Errors within one go together.
_PART = (0, 0, 0, 0, 0, 1, 1, 2, 3, 2, 3, 1, 1, 4, 5, 4, 5)
# Slices, as a list would stall a GPU.
HEAD, SHOULDERS, ELBOWS, WRISTS, HIPS, KNEES, ANKLES = (
    slice(joints[0], joints[-1] + 1)
    for joints in (body.HEAD, body.SHOULDERS, body.ELBOWS, body.WRISTS, body.HIPS, body.KNEES, body.ANKLES)
)
ARMS, LEGS = slice(ELBOWS.start, WRISTS.stop), slice(KNEES.start, ANKLES.stop)


def _per_joint(sizes: tuple[float, ...], dice: Dice) -> Tensor:
    return constant(tuple(sizes[kind] for kind in _KIND), dice.device)[:, None]


def _symmetric_shift(count: int, sizes: tuple[float, ...], dice: Dice) -> Tensor:
    """(count, 1, 17, 3) metres: the same on both sides of the body, but for a little."""
    shift = dice.normal(count, len(sizes), 3)[:, constant(_KIND, dice.device)]
    shift[..., 2] *= constant(_SIDE, dice.device)
    shift = (shift + 0.3 * dice.normal(count, len(JOINTS), 3)) * _per_joint(sizes, dice)
    shift[:, HEAD] += 1.5 * sizes[0] * dice.normal(count, 1, 3) * constant((1.0, 1.0, 0.0), dice.device)
    return STATURE * shift[:, None]


def _firmness(dice: Dice) -> Tensor:
    """(17, 3) factors on lasting errors. Up the leg, joints are placed by proportion, and so vary less."""
    return F.pad(_per_joint((1.0,) * 4 + (0.7, 0.8) + (0.45,) * 3, dice), (1, 1), value=1)


def convention(amount: float, dice: Dice) -> Tensor:
    """(1, 1, 17, 3) metres by which one estimator misplaces everybody's joints."""
    usual = F.pad(torch.cat([_per_joint(FORWARD, dice), _per_joint(UPWARD, dice)], 1), (0, 1))
    return STATURE * usual + amount * _symmetric_shift(1, CONVENTION, dice)


def outfits(count: int, amount: float, dice: Dice) -> Tensor:
    """(count, 1, 17, 3) metres by which each outfit misplaces the joints. Some are coats."""
    bulk = torch.where(dice.chance(0.2, count, 1, 1, 1), 1.8, 0.85)
    return amount * bulk * _symmetric_shift(count, CLOTHES, dice) * _firmness(dice)


def habitual(seen: Tensor, passes: int, fps: float, amount: float, dice: Dice) -> Tensor:
    """(N, T, 17, 3) projected joints, moved as a real estimator would. Each `passes` rows share their clothes."""
    count, frames = seen.shape[:2]
    pose, unit = habits.describe(seen)
    lasting = 0.8 * dice.normal(count // passes, habits.LASTING).repeat_interleave(passes, 0)
    lasting = lasting + 0.6 * dice.normal(count, habits.LASTING)
    passing = sum(
        share * dice.drift(memory * fps, count, frames, habits.PASSING) for share, memory in ((0.6, 0.1), (0.45, 0.5))
    )
    passing = passing + 0.65 * dice.normal(count, frames, habits.PASSING)
    error = habits.fitted(dice.device)(pose, dice.chance(0.3, 1).long().expand(count), lasting, passing)
    return seen + F.pad(amount * dice.uniform(0.3, 1.15, 1) * unit * error, (0, 1))


def estimate(seen: Tensor, fps: float, amount: float, swaps: float, dice: Dice) -> Tensor:
    """(N, T, 17, 3) projected joints with their depths -> (N, T, 17, 2) as an estimator would report them."""
    count, frames = seen.shape[:2]
    joints, depth = seen[..., :2].clone(), seen[..., 2:]
    height = STATURE / depth[:, :, HIPS].mean(2, keepdim=True)  # (N, T, 1, 1)
    level = amount * dice.log_uniform(0.4, 2.2, count, 1, 1, 1)  # from a sharp close-up to a distant blur
    # 1 where the left side is turned fully away from the camera, -1 for the right.
    away = (-depth[:, :, SHOULDERS].diff(dim=2) / 0.3).clamp(-1, 1)
    far = (-away * constant(_SIDE, dice.device)[:, None]).clamp(min=0) ** 2  # (N, T, 17, 1)

    hidden = _guess_far_arm(joints, far, height, level, fps, dice)
    _confuse_legs(joints, height, level, fps, dice)
    _drag(joints, level, dice)
    _misjudge_width(joints, away.square(), height * level, fps, dice)

    part = constant(_PART, dice.device)
    burst = (0.5 * dice.drift(0.1 * fps, count, frames, 6, 1)).exp()[:, :, part]
    noise = (
        0.5 * dice.normal(count, frames, len(JOINTS), 2)
        + 0.4 * dice.drift(0.1 * fps, count, frames, len(JOINTS), 2)
        + (0.45 * dice.normal(count, frames, 6, 2) + 0.45 * dice.drift(0.12 * fps, count, frames, 6, 2))[:, :, part]
    )
    noise = noise * burst * (1 + 0.6 * far)
    noise[:, :, ARMS] *= 1 + hidden
    wild = dice.chance(0.004, count, frames, 6, 1) * 8 * dice.normal(count, frames, 6, 2)
    error = level * (noise + wild[:, :, part]) * _per_joint(JITTER, dice)
    error[:, :, HEAD] += 0.004 * level * dice.drift(0.08 * fps, count, frames, 1, 2)
    lasting = dice.normal(count, 1, len(JOINTS), 2) + 0.7 * dice.drift(0.8 * fps, count, frames, len(JOINTS), 2)
    lasting = lasting * _firmness(dice)[:, :2]
    joints = joints + height * (error + level.sqrt() * lasting * (1 + far) * _per_joint(SCENE, dice))
    joints = _shake(joints, height, fps, dice)
    joints = joints * (1 + 0.015 * dice.normal(count, 1, 1, 2))  # lenses, and pixels that are not quite square
    return _exchange(joints, swaps, fps, dice)


def _guess_far_arm(joints: Tensor, far: Tensor, height: Tensor, level: Tensor, fps: float, dice: Dice) -> Tensor:
    """An arm behind the trunk is drawn hanging, or on the other arm, or opposite it. Returns how hidden each is."""
    count, frames = joints.shape[:2]
    shoulders = joints[:, :, SHOULDERS].repeat(1, 1, 2, 1)
    arms = joints[:, :, ARMS] - shoulders
    other = arms.unflatten(2, (2, 2)).flip(3).flatten(2, 3)
    trunk = joints[:, :, HIPS, :1].mean(2, keepdim=True)
    behind = torch.sigmoid((0.1 - (joints[:, :, WRISTS, :1] - trunk).abs() / height) / 0.02).repeat(1, 1, 2, 1)
    hidden = far[:, :, ARMS] * behind
    rest = other.mean(1, keepdim=True)
    copying = (dice.uniform(-0.6, 1, count, 1, 1, 1) + 0.4 * dice.drift(0.15 * fps, count, frames, 1, 1)).clamp(-1, 1)
    guess = rest + copying * (other - rest)
    blind = (dice.uniform(0, 0.5, count, 1, 1, 1) * level + 0.25 * dice.drift(0.2 * fps, count, frames, 1, 1)).clamp(
        0, 1
    )
    doubt = torch.maximum(hidden * dice.uniform(0.4, 1, count, 1, 1, 1), far[:, :, ARMS] * blind**2)
    # In poor pictures the near arm also fades into the trunk.
    faded = behind * (0.25 * level * dice.uniform(0, 1, count, 1, 1, 1) ** 2).clamp(max=0.7)
    arms = torch.lerp(arms, arms.mean(1, keepdim=True), faded)
    arms = torch.lerp(arms, guess, doubt)
    # And now and then a sleeve, a shadow or a coat's tail is taken for a forearm.
    spell = (
        dice.drift(0.2 * fps, count, frames, 2, 1) + 0.6 * level + far[:, :, WRISTS] + dice.normal(count, 1, 1, 1) - 3.2
    )
    stray = (
        spell.clamp(0, 1)
        * height
        * (0.07 * dice.drift(0.5 * fps, count, frames, 2, 2) - constant((0.0, 0.06), dice.device))
    )
    joints[:, :, ARMS] = shoulders + arms + torch.cat([0.35 * stray, stray], 2)
    return hidden


def _confuse_legs(joints: Tensor, height: Tensor, level: Tensor, fps: float, dice: Dice) -> None:
    """Legs stick together as they pass, and now and then both are drawn on one."""
    count, frames = joints.shape[:2]
    legs = joints[:, :, LEGS].unflatten(2, (2, 2))  # knee or ankle, side
    gap = (legs[:, :, :, :1] - legs[:, :, :, 1:]).norm(dim=-1, keepdim=True) / height[..., None]
    reach = dice.uniform(0.02, 0.11, count, 1, 1, 1, 1) * level[..., None].sqrt()
    pull = dice.uniform(0, 0.45, count, 1, 1, 1, 1) * torch.exp(-((gap / reach) ** 2))
    lapse = dice.drift(0.07 * fps, count, frames, 1, 2, 1) + 0.5 * level[..., None] - 3
    pull = torch.maximum(pull, (2 * lapse).clamp(0, 1))
    # In some light, every stride looks a little shorter or flatter than it is.
    pull = pull + level[..., None].sqrt() * (
        0.02 + 0.025 * dice.normal(count, 1, 1, 1, 2) + 0.015 * dice.normal(count, 1, 2, 1, 2)
    )
    joints[:, :, LEGS] = torch.lerp(legs, legs.flip(3), pull).flatten(2, 3)


def _drag(joints: Tensor, level: Tensor, dice: Dice) -> None:
    """Hips and shoulders cannot be seen under clothes, so they are placed by the limbs and move with them."""
    count = len(joints)
    for roots, ends in ((SHOULDERS, ELBOWS), (HIPS, KNEES), (KNEES, ANKLES)):
        bone = joints[:, :, ends] - joints[:, :, roots]
        share = 0.05 + 0.07 * level.sqrt() * dice.normal(count, 1, 1, 2)
        joints[:, :, roots] += share * (bone - bone.mean(1, keepdim=True))


def _misjudge_width(joints: Tensor, sideways: Tensor, size: Tensor, fps: float, dice: Dice) -> None:
    """From the side, the far shoulder and hip are guesses: too close to the near ones, too level, and unsteady."""
    count, frames = joints.shape[:2]
    shared = dice.normal(count, frames, 1, 1) + dice.drift(0.15 * fps, count, frames, 1, 1)
    shared = shared + 2 * dice.normal(count, 1, 1, 1)
    narrowing = sideways * dice.uniform(0, 0.6, count, 1, 1, 1)
    for sides, wobble in ((SHOULDERS, 0.007), (HIPS, 0.005)):
        girdle = joints[:, :, sides, :1]
        guess = (shared + 0.7 * dice.normal(count, frames, 1, 1)) * constant((-wobble, wobble), dice.device)[:, None]
        girdle += narrowing * (girdle.mean(2, keepdim=True) - girdle) + (0.3 + 0.5 * sideways) * size * guess
        heights = joints[:, :, sides, 1:]
        heights += sideways * dice.uniform(0, 0.9, count, 1, 1, 1) * (heights.mean(2, keepdim=True) - heights)


def _shake(joints: Tensor, height: Tensor, fps: float, dice: Dice) -> Tensor:
    """Some cameras are held in the hand, and some data sets give joints within a box that follows the walker."""
    count, frames = joints.shape[:2]
    held = dice.chance(0.15, count, 1, 1, 1) * dice.log_uniform(0.002, 0.015, count, 1, 1, 1)
    shake = held * (dice.drift(0.12 * fps, count, frames, 1, 2) + 2 * dice.drift(0.4 * fps, count, frames, 1, 2))
    corner = dice.chance(0.04, count, 1, 1, 1) * joints.amin(2, keepdim=True)
    return joints - corner + height * (shake + 0.001 * dice.normal(count, frames, 1, 2))


def _exchange(joints: Tensor, amount: float, fps: float, dice: Dice) -> Tensor:
    """Spells in which left and right are exchanged: in the legs, the arms, or the whole body."""
    count, frames = joints.shape[:2]
    proneness = dice.uniform(-3.5, 0, count, 1, 3) + constant((0.3, -0.8, -1.2), dice.device)
    spells = 0.8 * dice.drift(0.35 * fps, count, frames, 3) + 0.6 * dice.drift(0.06 * fps, count, frames, 3)
    legs, arms, whole = ((spells + proneness > 0) & dice.chance(amount, count, 1, 1)).unbind(-1)
    legs = legs ^ dice.chance(0.25 * amount, count, 1)  # a repair can settle on the wrong leg throughout
    by_part = torch.stack([whole, whole, *[whole ^ arms] * 2, *[whole ^ legs] * 2], -1)
    exchanged = by_part[:, :, constant(_PART, dice.device), None]
    return torch.where(exchanged, joints[:, :, constant(tuple(MIRROR), dice.device)], joints)
