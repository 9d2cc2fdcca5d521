"""How BlazePose and YOLO misplace joints, as a small network that `tools/fit_habits.py` fits on drawn walkers.

Given the true pose, it draws an error from two causes: one that lasts through a walk, such as a coat or poor light,
and one that changes from frame to frame.
"""

from functools import cache
from importlib.resources import files

import torch
from safetensors.torch import load
from torch import Tensor, nn
from torch.nn import functional as F

from gaitmodels.data.normalise import links, pair, stature
from gaitmodels.skeleton import HIPS, JOINTS

ESTIMATORS = ("blazepose", "yolo")
LASTING, PASSING, WIDTH = 16, 12, 128
POSE = 3 * len(JOINTS)
UNIT = 0.02  # of the error, in body heights


class Habits(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.inputs = nn.Linear(POSE + LASTING + PASSING, WIDTH)
        self.estimators = nn.Parameter(torch.zeros(len(ESTIMATORS), WIDTH))
        self.hidden = nn.Linear(WIDTH, WIDTH)
        self.outputs = nn.Linear(WIDTH, 2 * len(JOINTS))

    def forward(self, pose: Tensor, estimator: Tensor, lasting: Tensor, passing: Tensor) -> Tensor:
        """(N, T, POSE), (N,), (N, LASTING) and (N, T, PASSING) -> (N, T, 17, 2) errors. The causes are unit normal."""
        causes = torch.cat([pose, lasting[:, None].expand(-1, pose.shape[1], -1), passing], -1)
        x = F.silu(self.inputs(causes) + self.estimators[estimator][:, None])
        return self.outputs(x + F.silu(self.hidden(x))).unflatten(-1, (-1, 2))


def describe(seen: Tensor) -> tuple[Tensor, Tensor]:
    """(N, T, 17, 3) projected joints with their depths -> (N, T, POSE), and (N, T, 1, 1) the size of a `UNIT`."""
    joints, depth = seen[..., :2], seen[..., 2:]
    hips = pair(seen, HIPS).mean(2, keepdim=True)
    height = stature(links(joints))[..., None, None]
    height = (height * hips[..., 2:]).mean(1, keepdim=True) / hips[..., 2:]
    pose = torch.cat([6 * (joints - hips[..., :2]) / height, 4 * (depth - hips[..., 2:])], -1)
    return pose.flatten(2), UNIT * height


@cache
def fitted(device: torch.device) -> Habits:
    with torch.random.fork_rng([]):
        habits = Habits()
    habits.load_state_dict(load((files("gaitmodels.simulate") / "habits.safetensors").read_bytes()))
    return habits.to(device).requires_grad_(False)
