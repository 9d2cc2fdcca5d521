"""Chooses what a study's pictures show."""

from dataclasses import replace

import numpy as np
import torch

from gaitmodels.data.clean import clean
from gaitmodels.data.normalise import Normalise
from gaitmodels.data.windows import windows
from gaitmodels.encoders.image import SIDE, SkeletonImage
from gaitmodels.formats import native
from pipeline.studies import plots
from pipeline.studies import report as single
from pipeline.studies.design import MODEL, POSE, START
from pipeline.studies.outcomes import Outcome, Results, named
from pipeline.studies.page import Picture

MAX_DETAILED, MAX_CURVES = 6, 8  # cells
MAX_SEARCHED = 30  # files, for a walk to draw


def own(results: Results) -> list[Picture]:
    return {"bars": _bars, "lines": _lines, "heat-map": _heat_map}[results.design.plot](results)


def details(results: Results) -> list[Picture]:
    """Of every cell or, among many, of each model's best."""
    ranked = sorted(results.finished, key=lambda outcome: -np.mean(results.values(outcome)))
    drawn = [outcome for outcome in results.finished if outcome in ranked[:MAX_CURVES]]
    curves = {named(results.heads(outcome)): _cmc(outcome, "values") for outcome in drawn}
    note = f"Means over the seeds. {single.RANKS}"
    note += f" These are the {len(drawn)} best cells." * (len(drawn) < len(ranked))
    pictures = [Picture("CMC curves", plots.cmc(curves, {"chance": _cmc(drawn[0], "chance")}), note, wide=True)]
    chosen = results.finished
    if len(chosen) > MAX_DETAILED:
        best = {outcome.cell.levels[MODEL]: outcome for outcome in reversed(ranked)}
        chosen = [outcome for outcome in chosen if outcome in best.values()][:MAX_DETAILED]
    for outcome in chosen:
        first, title = outcome.seeds[0][0], named(results.heads(outcome))
        which = "The first seed" + " and fold" * (len(outcome.seeds[0]) > 1)
        which += " of this model's best cell." if len(chosen) < len(ranked) else "."
        for picture in (*single.distributions(first), *single.view_matrix(first)):
            pictures.append(replace(picture, title=f"{picture.title}: {title}", note=f"{which} {picture.note}"))
    return pictures


def ap_points(results: Results) -> dict[tuple[str, ...], dict[str, tuple[float, float]]]:
    """Each arm's COCO AP and mean accuracy, by the other axes' levels, where three or more arms have both."""
    groups = {
        others: {
            name: (outcome.cell.arm.ap, float(np.mean(results.values(outcome))))
            for (name,), outcome in group.items()
            if outcome.seeds and outcome.cell.arm.ap is not None
        }
        for others, group in results.groups(POSE).items()
    }
    return {others: points for others, points in groups.items() if len(points) >= 3}


def against_ap(results: Results) -> list[Picture]:
    series = {named(others): points for others, points in list(ap_points(results).items())[:MAX_CURVES]}
    if not series:
        return []
    return [Picture("Accuracy against COCO AP", plots.scatter(series, "COCO AP", f"{results.measure_title} (%)"))]


def network_input(results: Results) -> list[Picture]:
    """A walk as the vision transformers see it: of the first few, the one whose limbs swing most."""
    cell = results.finished[0].cell
    if not cell.trainings:
        return []
    spec, listing = cell.trainings[0].recipe.encoder, cell.arm.listing
    loaded = (native.load(listing.folder / file) for file in listing.files[:MAX_SEARCHED])
    walks = (clean(track, file.size, spec.cleaning).stretches for file in loaded for track in file.tracks)
    if not (clips := [windows(stretches, SIDE, "centre")[0] for stretches in walks if stretches]):
        return []
    poses, present = Normalise(spec.normalising)(torch.from_numpy(np.stack(clips)))
    seen = (own[frames][None] for own, frames in zip(poses, present, strict=True))
    poses, panels = max(seen, key=lambda own: float((own[..., 0] - own[..., :1, 0]).std(1).mean())), {}
    for name, tssi in (("Plain", False), ("TSSI", True)):
        maker = SkeletonImage(poses.shape[1], "bicubic", tssi).eval()
        with torch.no_grad():
            wide, maker.widen = maker(poses)[0].numpy(), torch.nn.Identity()
            narrow = maker(poses)[0].numpy()
        low, span = narrow.min((0, 1)), np.ptp(narrow, (0, 1))
        for title, image in ((name, narrow), (f"{name}, upsampled", wide)):
            panels[title] = ((image - low) / span.clip(1e-3) * (span > 1e-3)).clip(0, 1)
    note = (
        "Red is x, green is y and blue is the confidence. Plain columns put unrelated joints side by side, so "
        "upsampling invents joints between them. TSSI tours the body, so it adds points along the limbs."
    )
    return [Picture("Plain against TSSI input", plots.images(panels, "columns", "time"), note, wide=True)]


def _bars(results: Results) -> list[Picture]:
    """The compared axis has the colours, or else the only one has the places."""
    axis = results.design.compares if results.design.compares in results.axes else results.axes[-1]
    groups, levels = results.groups(axis), results.levels(axis)
    if len(groups) == 1:
        [group] = groups.values()
        places, series = levels, {"": [results.values(outcome) for outcome in group.values()]}
    else:
        places = [named(others) for others in groups]
        series = {level: [results.values(group.get((level,))) for group in groups.values()] for level in levels}
    dots = any(len(outcome.seeds) > 1 for outcome in results.finished)
    chance = 100 * results.finished[0].reference("chance")[results.measure]
    svg = plots.bars(places, series, f"{results.measure_title} (%)", chance)
    return [Picture(f"By {axis}", svg, "A bar is a mean, and a dot is one seed." * dots, wide=True)]


def _lines(results: Results) -> list[Picture]:
    """A panel for each condition and start, and a line for each model."""
    axis = list(results.design.axes)[-1]
    steps, groups = results.levels(axis), results.groups(START, axis)
    conditions = list(results.finished[0].seeds[0][0].conditions) or [results.measure]

    def line(outcomes: list[Outcome | None], condition: str) -> np.ndarray:
        seeds = [100 * np.array(own.figures.get(condition, [np.nan]) if own else [np.nan]) for own in outcomes]
        return np.array([(own.mean(), own.std(ddof=1) if len(own) > 1 else 0) for own in seeds]).T

    panels = [
        {
            named([condition * (len(conditions) > 1), start]): {
                named(others): line([group.get((start, step)) for step in steps], condition)
                for others, group in groups.items()
            }
            for start in results.levels(START)
        }
        for condition in conditions
    ]
    note = "Shades are the standard deviation over seeds." * (results.design.seeds > 1)
    return [Picture(f"By {axis}", plots.lines(steps, panels, axis, "rank-1 (%)"), note, wide=True)]


def _heat_map(results: Results) -> list[Picture]:
    down, across = list(results.design.axes)[-2:]
    rows, columns = results.levels(down), results.levels(across)
    panels = {
        named(others): np.array(
            [[np.mean(results.values(group.get((row, column))) or np.nan) for column in columns] for row in rows]
        )
        for others, group in results.groups(down, across).items()
    }
    note = f"The mean {results.measure_title}. A cell that ran out of memory, or failed, is blank."
    return [Picture(f"By {down} and {across}", plots.heat_maps(panels, rows, columns, down, across), note, wide=True)]


def _cmc(outcome: Outcome, kind: str) -> np.ndarray:
    folds = outcome.evaluations
    return np.average([getattr(fold.cmc, kind) for fold in folds], 0, [fold.probes for fold in folds])
