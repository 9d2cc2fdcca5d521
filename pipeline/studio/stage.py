"""Films drawn walkers with one camera."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import cv2
import numpy as np
import torch

from gaitmodels.simulate.camera import WAIST, Views, project
from gaitmodels.simulate.dice import Dice
from gaitmodels.simulate.motion import walk
from gaitmodels.simulate.walkers import Walkers
from pipeline.studio.figure import Look, paint, solids
from pipeline.video import Frame


@dataclass(frozen=True)
class Camera:
    height: float = WAIST  # metres
    pitch: float = 0.0  # radians downward
    pan: bool = False  # keep the one actor in the middle
    blur: float = 0.5  # pixels
    grain: float = 0.0  # grey levels, new in each frame
    contrast: float = 1.0
    colour: bool = True

    def develop(self, image: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        image = cv2.GaussianBlur(image, (2 * math.ceil(2 * self.blur) + 1,) * 2, self.blur)
        if not self.colour:
            image = cv2.cvtColor(cv2.cvtColor(image, cv2.COLOR_RGB2GRAY), cv2.COLOR_GRAY2RGB)
        if self.grain or self.contrast != 1:
            grain = self.grain * rng.standard_normal((*image.shape[:2], 1), np.float32)
            image = (image * np.float32(self.contrast) + grain + 150 * (1 - self.contrast)).clip(0, 255)
        return image.astype(np.uint8, copy=False)


@dataclass(frozen=True, eq=False)
class Actor:
    walker: Walkers  # one person
    look: Look
    heading: float = 0.0  # radians: 0 crosses to the right, pi / 2 comes at the camera, pi crosses to the left
    distance: float = 9.0  # metres from the camera, half way through the clip
    offset: float = 0.0  # metres to the right of the picture's centre, half way through the clip
    speed: float | None = None  # metres a second over the ground, if not the walk's own


class Shot:
    """Iterate for its frames. `joints` is the truth: (actors, T, 17, 2) pixels, and `depths` their metres."""

    def __init__(
        self,
        actors: Sequence[Actor],
        seconds: float,
        *,
        seed: int = 0,
        size: tuple[int, int] = (640, 360),
        fps: float = 30,
        focal: float | None = None,
        camera: Camera | None = None,
    ) -> None:
        self.camera = camera or Camera()
        self.size, self.fps, self.frames = size, fps, round(seconds * fps)
        self._focal = focal or 3.3 * size[1]  # at 9 m a person fills 60% of the height
        self._seed, self._yaws = seed, np.zeros(self.frames)
        dice = Dice(seed)
        self._parts = []  # each solid, its spheres in the picture, and the depth that orders it
        truth = []
        for actor in actors:
            motion = walk(actor.walker, self.frames, fps, dice)
            speed = motion.speed if actor.speed is None else torch.tensor([actor.speed])
            truth.append(self._project(motion.joints[0].numpy(), speed, actor))
            for solid in solids(motion.joints[0].numpy(), actor.walker.body[0].numpy(), actor.look):
                spheres = self._project(solid.centres, speed, actor)
                self._parts.append((solid, spheres, spheres[..., 2].mean(1) - solid.lift))
            self._yaws = np.arctan2(*self._path(float(speed), actor)) * self.camera.pan
        self.joints, self.depths = np.array(truth)[..., :2], np.array(truth)[..., 2]

    def __iter__(self) -> Iterator[Frame]:
        rng = np.random.default_rng(self._seed)
        backdrop = _backdrop(self.size, self._focal, self.camera, rng)
        for index in range(self.frames):
            image = np.roll(backdrop, -round(self._focal * self._yaws[index]), 1)
            for solid, spheres, _ in sorted(self._parts, key=lambda part: -part[2][index]):
                centres, depths = spheres[index, :, :2], spheres[index, :, 2]
                if depths.min() > 1 and abs(centres[0, 0] - self.size[0] / 2) < self.size[0]:
                    paint(image, centres, self._focal * np.array(solid.radii) / depths, solid)
            yield Frame(index, index / self.fps, self.camera.develop(image, rng))

    def _path(self, speed: float, actor: Actor) -> tuple[np.ndarray, np.ndarray]:
        """Metres to the right of the camera and away from it, in each frame."""
        travel = speed * (np.arange(self.frames) - (self.frames - 1) / 2) / self.fps
        return actor.offset + travel * math.cos(actor.heading), actor.distance - travel * math.sin(actor.heading)

    def _project(self, points: np.ndarray, speed: torch.Tensor, actor: Actor) -> np.ndarray:
        """(T, P, 3) metres -> (T, P, 3) x and y in pixels, and depth."""
        elevation = math.atan2(self.camera.height - WAIST, actor.distance)
        view = (actor.heading, 0, actor.distance, elevation, actor.offset, elevation - self.camera.pitch, 0)
        place = torch.tensor([*view, self.camera.pan], dtype=torch.float32)[:, None]
        seen = project(torch.tensor(points, dtype=torch.float32)[None], speed, Views(*place), self.fps)[0].numpy()
        return seen * (self._focal, self._focal, 1) + (self.size[0] / 2, self.size[1] / 2, 0)


def there_or_back(number: int) -> float:
    return math.pi * (number % 2)


def _backdrop(size: tuple[int, int], focal: float, camera: Camera, rng: np.random.Generator) -> np.ndarray:
    """A wall and a paved floor, with some grain."""
    width, height = size
    below = np.arctan((np.arange(height)[:, None] + 0.5 - height / 2) / focal) + camera.pitch  # the horizon
    down = focal * np.tan(below.clip(max=1.5))
    depth = focal * camera.height / np.maximum(down, 1e-3)
    across = (np.arange(width) - width / 2) * np.minimum(depth, 16) / focal
    slab = (np.floor(across / 1.2) + np.floor(depth / 1.2)) % 2
    wall = (
        rng.uniform(195, 225, 3) - (10 * (across % 2.4 < 0.05) + 25 * np.abs(down).clip(max=height) / height)[..., None]
    )
    floor = rng.uniform(140, 165) + rng.uniform(-6, 6, 3) + 7 * slab[..., None]
    grain = cv2.GaussianBlur(rng.normal(0, 7, (height, width)), (0, 0), 1.2)[..., None]
    return (np.where((depth < 16)[..., None], floor, wall) + grain).clip(0, 255).astype(np.uint8)
