"""Fit the simulator's statistics to public body measurements and motion capture.

    python -m tools.fit_walkers FOLDER

FOLDER holds ansur2.csv, schreiber2019.npz, lencioni2019.npz and vancriekinge2023-subjects.csv.
docs/encoder.md credits them.
"""

import json
from pathlib import Path

import click
import numpy as np

from gaitmodels.simulate import layout

OUT = Path(layout.__file__).with_name("population.json")
# Joints of the motion files, as (left, right).
SHOULDERS, ELBOWS, WRISTS, HIPS, KNEES, ANKLES = ([i, i + 1] for i in range(1, 13, 2))
USUAL_PACE = (0.25, 0.62)  # speed over sqrt(g * leg); the files also have crawls and rushes
# Starting half a stride later negates the odd harmonics.
_ORDERS = np.r_[0, 1 : layout.HARMONICS + 1, 1 : layout.HARMONICS + 1]
HALF_STRIDE = np.append(np.tile((-1.0) ** _ORDERS, len(layout.CURVES)), [1, 1])


def fit_bodies(path: Path) -> list[dict]:
    """For each sex, a Gaussian over the logarithms of layout.BODY."""
    table = np.genfromtxt(path, delimiter=",", names=True, dtype=None, encoding="utf-8")
    shoulder = table["acromialheight"] - 60  # the landmarks are on the skin, and the joints lie under it
    millimetres = {
        "thigh": table["trochanterionheight"] - table["lateralfemoralepicondyleheight"],
        "shank": table["lateralfemoralepicondyleheight"] - table["lateralmalleolusheight"],
        "ankle_height": table["lateralmalleolusheight"],
        "trunk": shoulder - table["trochanterionheight"],
        "neck": table["stature"] - table["tragiontopofhead"] - shoulder,
        "upper_arm": table["acromionradialelength"] - 50,
        "forearm": table["radialestylionlength"],
        "shoulder_width": 0.88 * table["biacromialbreadth"],
        "hip_width": table["hipbreadth"] / 2,
        "head_length": table["headlength"],
        "head_width": table["headbreadth"],
        "eye_gap": table["interpupillarybreadth"] / 10,  # stored in tenths of a millimetre
        "chest_depth": table["chestdepth"],
        "thigh_girth": table["thighcircumference"],
        "arm_girth": table["bicepscircumferenceflexed"],
        "foot": table["footlength"],
    }
    logs = np.log(np.stack([millimetres[name] for name in layout.BODY], 1) / 1000)
    groups = [logs[table["sex"] == sex] for sex in "FM"]
    return [{"mean": group.mean(0), "factors": np.linalg.cholesky(np.cov(group.T)).T} for group in groups]


def describe(cycle: np.ndarray, seconds: float) -> tuple[np.ndarray, float]:
    """One stride's (101, joints, 3) positions -> its gait vector and its pace."""
    pelvis = cycle[:, HIPS].mean(1)
    travel = pelvis[-1] - pelvis[0]
    forward = travel * (1, 0, 1) / np.hypot(travel[0], travel[2])
    cycle = cycle @ np.stack([forward, (0, 1, 0), np.cross(forward, (0, 1, 0))], 1)
    leg = np.linalg.norm(np.diff(cycle[:, [HIPS, KNEES, ANKLES]], axis=1), axis=-1).sum(1).mean()

    curves = {}
    ends = ((HIPS, KNEES), (KNEES, ANKLES), (SHOULDERS, ELBOWS), (ELBOWS, WRISTS))
    for segment, (upper, lower) in zip(layout.SEGMENTS, ends, strict=True):
        for side, (name, outward) in enumerate((("l", -1), ("r", 1))):
            x, y, z = (cycle[:, lower[side]] - cycle[:, upper[side]]).T
            curves[f"{segment}_swing_{name}"] = np.arctan2(x, -y)
            curves[f"{segment}_spread_{name}"] = np.arctan2(outward * z, np.hypot(x, y))
    for girdle, (left, right) in (("shoulder", SHOULDERS), ("hip", HIPS)):
        x, y, z = (cycle[:, right] - cycle[:, left]).T
        curves[f"{girdle}_turn"], curves[f"{girdle}_roll"] = np.arctan2(x, z), np.arctan2(y, np.hypot(x, z))
    pelvis = cycle[:, HIPS].mean(1)
    x, y, z = (cycle[:, SHOULDERS].mean(1) - pelvis).T
    curves["lean"], curves["tilt"] = np.arctan2(x, y), np.arctan2(z, np.hypot(x, y))
    curves["surge"], curves["rise"], curves["sway"] = ((pelvis - pelvis.mean(0)) / leg).T

    stacked = np.stack([curves[name] for name in layout.CURVES])
    stacked -= (stacked[:, -1:] - stacked[:, :1]) * np.linspace(-0.5, 0.5, stacked.shape[1])  # close the loop
    spectrum = np.fft.rfft(stacked[:, :-1], norm="forward")[:, : layout.HARMONICS + 1]
    terms = np.concatenate([spectrum[:, :1].real, 2 * spectrum[:, 1:].real, -2 * spectrum[:, 1:].imag], 1)
    time, length = seconds / np.sqrt(leg / layout.GRAVITY), np.hypot(travel[0], travel[2]) / leg
    return np.append(terms, np.log([time, length])), length / time


def mirror(gaits: np.ndarray) -> np.ndarray:
    """The gaits of the mirror images, still starting at the right heel's strike."""
    other = {"_l": "_r", "_r": "_l"}
    order = [layout.CURVES.index(name[:-2] + other.get(name[-2:], name[-2:])) for name in layout.CURVES]
    sign = np.array([-1 if name in layout.ODD else 1 for name in layout.CURVES])
    terms = gaits[:, :-2].reshape(len(gaits), -1, layout.TERMS)[:, order] * sign[:, None]
    return np.concatenate([terms.reshape(len(gaits), -1), gaits[:, -2:]], 1) * HALF_STRIDE


def factors(rows: np.ndarray, count: int) -> np.ndarray:
    """The main directions of rows about zero, scaled so that standard normal weights give their covariance."""
    _, values, directions = np.linalg.svd(np.concatenate([rows, mirror(rows)]), full_matrices=False)
    return (values[:, None] * directions)[:count] / np.sqrt(2 * len(rows))


def fit_gaits(folder: Path) -> dict:
    """gait = mean + slope * (pace - usual pace) + the person's style + the stride's own variation."""
    rows = []
    for study in ("schreiber2019", "lencioni2019"):
        data = dict(np.load(folder / f"{study}.npz"))
        for i, cycle in enumerate(data["cycle"].astype(float)):
            gait, pace = describe(cycle, data["cycle_s"][i])
            if np.isfinite(gait).all() and USUAL_PACE[0] < pace < USUAL_PACE[1]:
                gait = gait if data["cycle_foot"][i] == "R" else gait * HALF_STRIDE
                group = "children" if "age" in data and data["age"][i] < 16 else study
                rows.append((gait, pace, f"{study}-{data['subject'][i]}", group))
    gaits, paces, names, groups = map(np.array, zip(*rows, strict=True))
    _, first, person, strides = np.unique(names, return_index=True, return_inverse=True, return_counts=True)
    average = (person == np.arange(len(first))[:, None]) / strides[:, None]

    table = np.genfromtxt(folder / "vancriekinge2023-subjects.csv", delimiter=",", names=True)
    # That study measures the leg from the iliac spine, about 7% above the hip joint.
    preferred = table["Rside_mps"] / np.sqrt(layout.GRAVITY * 0.93 * table["LegLength_mm"] / 1000)
    usual = np.nanmean(preferred)

    faster = paces - (average @ paces)[person]
    slope = faster @ (gaits - (average @ gaits)[person]) / (faster @ faster)
    slope = (slope + mirror(slope[None])[0]) / 2
    level = gaits - np.outer(paces - usual, slope)
    styles = average @ level
    repeated = strides[person] > 3
    within = ((level - styles[person]) * np.sqrt(strides / np.maximum(strides - 1, 1))[person, None])[repeated]

    # Laboratories place their markers differently, and children walk differently. Neither is personal style.
    means = {}
    for group in np.unique(groups):
        members = groups[first] == group
        means[group] = styles[members].mean(0)
        styles[members] -= means[group]
    mean = (means["schreiber2019"] + means["lencioni2019"]) / 2
    click.echo(f"{len(gaits)} strides of {len(styles)} people; usual pace {usual:.3f}")
    return {
        "pace": [usual, np.nanstd(preferred)],
        "mean": (mean + mirror(mean[None])[0]) / 2,
        "slope": slope,
        "between": factors(styles, 48),
        "within": factors(within, 32),
    }


@click.command(help=__doc__)
@click.argument("folder", type=click.Path(exists=True, file_okay=False, path_type=Path))
def main(folder: Path) -> None:
    population = {"bodies": fit_bodies(folder / "ansur2.csv"), "gait": fit_gaits(folder)}
    text = json.dumps(population, default=lambda array: array.round(5).tolist(), separators=(",", ":"))
    OUT.write_text(text + "\n")


if __name__ == "__main__":
    main()
