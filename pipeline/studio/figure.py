"""Draws one person as shaded, rounded solids with skin, hair and clothes."""

import colorsys
from dataclasses import dataclass, replace
from typing import Literal, Self

import cv2
import numpy as np

from gaitmodels.simulate.layout import BODY
from gaitmodels.skeleton import ANKLES, EARS, ELBOWS, HIPS, KNEES, LEFT_EYE, NOSE, RIGHT_EYE, SHOULDERS, WRISTS

Colour = tuple[float, float, float]

SHIFT = 4  # OpenCV draws at sixteenths of a pixel
#: A solid is painted in layers: each one's share of the radius, and its brightness.
LAYERS = ((1.0, 0.62), (0.88, 0.78), (0.7, 0.92), (0.45, 1.03))
LIGHT = np.array([-0.35, -0.45])
_CIRCLE = np.stack([f(np.linspace(0, 2 * np.pi, 20, endpoint=False)) for f in (np.cos, np.sin)], 1)


@dataclass(frozen=True)
class Look:
    skin: Colour
    hair: Colour
    top: Colour
    trousers: Colour
    shoes: Colour
    long_sleeves: bool
    padding: float = 0.0  # metres by which a jacket stands off the trunk
    hem: float = 0.0  # the share of the thighs that a coat covers
    baggy: float = 0.0  # metres by which the trousers stand off the legs
    shading: float = 1.0  # of the clothes; at 0 an arm vanishes against the trunk
    hood: bool = False
    bag: Literal["none", "back", "shoulder", "hand"] = "none"

    @classmethod
    def sample(cls, rng: np.random.Generator) -> Self:
        skin = _blend((240, 200, 172), (120, 80, 58), rng.uniform())
        hair = _blend((28, 22, 20), (150, 108, 60), rng.uniform() ** 2)
        return cls(skin, hair, skin, skin, skin, False).dressed(rng)

    def dressed(self, rng: np.random.Generator) -> Self:
        """The same person in new clothes."""
        return replace(
            self,
            top=_hsv(rng.uniform(), rng.uniform(0.35, 0.85), rng.uniform(0.5, 0.9)),
            trousers=_hsv(rng.choice([0.08, 0.3, 0.6, 0.62]), rng.uniform(0.15, 0.6), rng.uniform(0.25, 0.55)),
            shoes=_hsv(0.07, rng.uniform(0, 0.5), rng.choice([0.15, 0.3, 0.95])),
            long_sleeves=bool(rng.uniform() < 0.5),
        )

    def for_any_weather(self, rng: np.random.Generator) -> Self:
        """In new clothes that may hide the body: dark or drab ones, jackets, coats, wide trousers, a bag."""
        look, jacket = self.dressed(rng), rng.uniform() < 0.55
        top, trousers = (
            _hsv(rng.uniform(), rng.uniform(0, 0.4), 0.08 + 0.8 * rng.uniform() ** 2) if rng.uniform() < 0.7 else own
            for own in (look.top, look.trousers)
        )
        return replace(
            look,
            top=top,
            trousers=trousers,
            long_sleeves=look.long_sleeves or jacket,
            padding=jacket * rng.uniform(0.005, 0.045),
            hem=max(rng.uniform(-0.15, 0.35) if not jacket or rng.uniform() < 0.7 else rng.uniform(0.35, 0.95), 0),
            baggy=0.03 * rng.uniform() ** 1.5,
            shading=max(rng.uniform(-0.4, 1), 0),
            hood=bool(rng.uniform() < 0.15),
            bag=rng.choice(["none", "back", "shoulder", "hand"], p=[0.76, 0.08, 0.08, 0.08]).item(),
        )


@dataclass(frozen=True, eq=False)
class Solid:
    """The hull of a few spheres."""

    centres: np.ndarray  # (T, spheres, 3) metres, on the walker's treadmill
    radii: tuple[float, ...]
    colour: Colour
    lift: float = 0.0  # metres by which it is painted as if nearer, to settle which of two touching solids shows
    shading: float = 1.0


def solids(joints: np.ndarray, body: np.ndarray, look: Look) -> list[Solid]:
    """(T, 17, 3) joints and the BODY measurements -> what to draw."""
    size = dict(zip(BODY, body.tolist(), strict=True))
    thigh, arm, chest = size["thigh_girth"] / 7.2, size["arm_girth"] / 6.8, size["chest_depth"] * 0.44
    arm, trunk, baggy = arm + 0.45 * look.padding, chest + look.padding, look.baggy
    parts: list[Solid] = []

    def add(colour: Colour, *spheres: tuple[np.ndarray, float], lift: float = 0.0, flat: bool = False) -> None:
        centres, radii = zip(*spheres, strict=True)
        shading = 0 if flat else look.shading if colour in (look.top, look.trousers) else 1
        parts.append(Solid(np.stack(centres, 1), radii, colour, lift, shading))

    shoulders, hips = joints[:, SHOULDERS], joints[:, HIPS]
    neck, pelvis, ears = shoulders.mean(1), hips.mean(1), joints[:, EARS].mean(1)
    spine = neck - pelvis
    waist = [(hips[:, side] + 0.25 * spine + 0.4 * (pelvis - hips[:, side]), 0.9 * chest) for side in (0, 1)]
    ribs = [(neck - 0.2 * spine + 0.4 * (shoulders[:, side] - neck), trunk) for side in (0, 1)]
    add(look.trousers, *waist, (hips[:, 0], 1.1 * thigh), (hips[:, 1], 1.1 * thigh), lift=-0.08)
    belt = [(centre, radius + look.padding) for centre, radius in waist]
    add(look.top, *belt, *ribs, (shoulders[:, 0], arm), (shoulders[:, 1], arm), (neck + 0.05 * spine, 0.06), lift=0.1)
    if look.hem:
        hem = hips + look.hem * (joints[:, KNEES] - hips) + 0.15 * spine[:, None]
        add(look.top, *belt, *((hem[:, side], 1.15 * thigh + look.padding) for side in (0, 1)), lift=0.08)
    if look.bag != "none":
        ends, radius = {
            "back": ((neck - 0.25 * spine, neck - 0.65 * spine) - np.array([trunk + 0.04, 0, 0]), 0.11),
            "shoulder": (hips[:, 1] + np.array([[[-0.1, 0.05, 0.14]], [[0.06, 0.05, 0.14]]]), 0.1),
            "hand": (joints[:, WRISTS[0]] + np.array([[[-0.08, -0.26, -0.03]], [[0.08, -0.26, -0.03]]]), 0.11),
        }[look.bag]
        add(_blend(look.shoes, look.hair, 0.5), *((end, radius) for end in ends), lift=0.1)
    for side in (0, 1):
        shoulder, elbow, wrist, hip, knee, ankle = (
            joints[:, kind[side]] for kind in (SHOULDERS, ELBOWS, WRISTS, HIPS, KNEES, ANKLES)
        )
        add(look.trousers, (hip, thigh + baggy / 2), (knee, 0.7 * thigh + baggy), lift=-0.08)
        add(
            look.trousers,
            (knee, 0.68 * thigh + baggy),
            (0.65 * knee + 0.35 * ankle, 0.68 * thigh + baggy),
            (ankle, 0.48 * thigh + baggy),
            lift=-0.08,
        )
        heel, toe = _foot(knee, ankle, size["foot"])
        add(look.shoes, (heel, 0.035), (ankle, 0.04), (toe, 0.026))
        add(look.top, (shoulder, 1.15 * arm), (elbow, 0.9 * arm), lift=0.1)
        add(look.top if look.long_sleeves else look.skin, (elbow, 0.85 * arm), (wrist, 0.58 * arm), lift=0.1)
        hand = _unit(wrist - elbow)
        add(
            look.skin, (wrist + 0.02 * hand, 0.026), (wrist + 0.07 * hand, 0.036), (wrist + 0.13 * hand, 0.02), lift=0.1
        )

    # The head's own axes. Its parts are lifted together, so that they keep their order above the collar.
    eyes = joints[:, [LEFT_EYE, RIGHT_EYE]]
    right = _unit(joints[:, EARS[1]] - joints[:, EARS[0]])
    ahead = _unit(0.65 * joints[:, NOSE] + 0.35 * eyes.mean(1) - ears)
    up = np.cross(right, ahead)

    def head(forward: float, upward: float, rightward: float = 0) -> np.ndarray:
        return ears + forward * ahead + upward * up + rightward * right

    add(look.skin, (neck, 0.052), (head(-0.01, -0.04), 0.048), lift=0.03)
    add(look.hair, (head(-0.025, 0.04), 0.082), (head(0.02, 0.066), 0.07), (head(-0.04, -0.01), 0.055), lift=0.3)
    if look.hood:
        add(look.top, (head(-0.02, 0.045), 0.105), (head(-0.06, -0.09), 0.075), lift=0.31)
    add(look.skin, (head(0.032, 0.02), 0.066), (head(0.02, -0.035), 0.056), (head(0.062, -0.078), 0.026), lift=0.33)
    add(look.skin, (head(0.09, 0.02), 0.008), (joints[:, NOSE], 0.013), lift=0.3)
    for side, outward in enumerate((-1, 1)):
        add(
            look.skin, (joints[:, EARS[side]] + 0.01 * up, 0.015), (joints[:, EARS[side]] - 0.012 * up, 0.01), lift=0.32
        )
        add(
            (240, 236, 232),
            (eyes[:, side] - 0.007 * right, 0.007),
            (eyes[:, side] + 0.007 * right, 0.007),
            lift=0.33,
            flat=True,
        )
        add((35, 28, 25), (eyes[:, side] + 0.002 * ahead, 0.007), lift=0.335, flat=True)
        brow = (head(0.088, 0.04, 0.016 * outward), 0.004), (head(0.074, 0.04, 0.05 * outward), 0.003)
        add(look.hair, *brow, lift=0.33, flat=True)
        lips = (head(0.09, -0.048), 0.006), (head(0.076, -0.047, 0.024 * outward), 0.003)
        add(_blend(look.skin, (120, 30, 40), 0.6), *lips, lift=0.33, flat=True)
    return parts


def paint(image: np.ndarray, centres: np.ndarray, radii: np.ndarray, solid: Solid) -> None:
    """Draw one solid from its spheres' (K, 2) centres and (K,) radii in pixels."""
    for share, brightness in LAYERS if solid.shading else LAYERS[:1]:
        brightness = 1 + solid.shading * (brightness - 1)
        rims = (centres - 0.5)[:, None] + radii[:, None, None] * (share * _CIRCLE + (1 - share) * LIGHT)
        outline = cv2.convexHull((rims.reshape(-1, 2) * 2**SHIFT).astype(np.int32))
        cv2.fillConvexPoly(image, outline, [brightness * value for value in solid.colour], cv2.LINE_AA, SHIFT)


def _foot(knee: np.ndarray, ankle: np.ndarray, length: float) -> tuple[np.ndarray, np.ndarray]:
    """The heel and toe of a foot at right angles to the shank, unless the ground is in the way."""
    shank = ankle - knee
    lowest = np.arcsin(((0.06 - ankle[:, 1]) / (0.68 * length)).clip(-1, 0))
    pitch = np.maximum(np.arctan2(shank[:, 0], -shank[:, 1]), lowest)
    along, down = (np.stack([f(pitch), g(pitch), 0 * pitch], 1) for f, g in ((np.cos, np.sin), (np.sin, np.cos)))
    sole = ankle + 0.035 * down * (1, -1, 0)
    return sole - 0.1 * length * along, sole + 0.68 * length * along


def _unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.linalg.norm(vectors, axis=-1, keepdims=True)


def _blend(first: Colour, second: Colour, share: float) -> Colour:
    red, green, blue = (a + share * (b - a) for a, b in zip(first, second, strict=True))
    return red, green, blue


def _hsv(hue: float, saturation: float, value: float) -> Colour:
    return colorsys.hsv_to_rgb(hue, saturation, 255 * value)
