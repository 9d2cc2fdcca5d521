"""The partition file of Gait3D, and of OpenGait's trees: who is trained on, who is tested, and the probes."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from gaitmodels.datasets.labels import PROBE
from gaitmodels.errors import CallError
from gaitmodels.formats.poses import check_size

GAIT3D = "Gait3D.json"
MAX_BYTES = 64 << 20


@dataclass(frozen=True)
class Partition:
    train: frozenset[str] = frozenset()
    test: frozenset[str] = frozenset()
    probes: frozenset[str] = frozenset()  # as subject-condition-sequence

    @classmethod
    def load(cls, path: Path) -> Self:
        try:
            check_size(path, MAX_BYTES)
            values = json.loads(path.read_bytes())
            lists = [values["TRAIN_SET"], values["TEST_SET"], values.get("PROBE_SET", [])]
            if not all(isinstance(own, list) and all(isinstance(name, str) for name in own) for own in lists):
                raise ValueError("its sets must be lists of folders' names, in quotes")
            train, test, probes = (frozenset(map(str.strip, own)) for own in lists)
            if both := train & test:
                raise ValueError(f"{min(both)} is in both sets")
        except (ValueError, KeyError, TypeError, RecursionError) as error:
            cause = f"it lacks {error}" if isinstance(error, KeyError) else error
            raise CallError(
                f'{path} is not a partition file: {cause}. Expected {{"TRAIN_SET": [...], "TEST_SET": [...]}}.'
            ) from error
        return cls(train, test, probes)

    def labelled(self, labels: dict[str, str]) -> dict[str, str]:
        """With the split, where the subject is listed."""
        subject = labels.get("subject", "")
        if subject in self.test:
            name = f"{subject}-{labels.get('condition')}-{labels.get('sequence', labels.get('view'))}"
            return labels | {"split": PROBE if name in self.probes else "test"}
        return labels | {"split": "train"} if subject in self.train else labels


def beside(source: Path) -> Path | None:
    """Gait3D's own, in the folder or in the one above."""
    return next(filter(Path.is_file, (source / GAIT3D, source.resolve().parent / GAIT3D)), None)
