"""Saves the skeleton files of an import."""

from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path

from gaitmodels.errors import GaitpipeError
from gaitmodels.formats import native
from gaitmodels.formats.native import Skeletons
from pipeline.inputs import SKELETON_SUFFIX

#: Files that are written at once. Each waits for the disk to confirm it, which can take longer than all else.
WRITERS = 8


class Saver:
    """Writes skeleton files below a folder, several at once, and loses none."""

    def __init__(self, out: Path, force: bool) -> None:
        self._out, self._force = out, force
        self._claims: dict[str, tuple[str, str]] = {}  # each name's source, and what it holds
        self.pool = ThreadPoolExecutor(WRITERS)

    def save(self, skeletons: Skeletons, name: Path, source: Path) -> tuple[Path, Future[bool]]:
        """The file, and in time whether it had to be written."""
        output = self._out / f"{name}{SKELETON_SUFFIX}"
        # Some disks tell no case apart. A data set's files can repeat a walk, which does no harm.
        content = f"{skeletons.source['sha256']} {skeletons.labels}"
        earlier, claimed = self._claims.setdefault(str(name).casefold(), (str(source), content))
        if claimed != content:
            raise GaitpipeError(f"{output} is taken by other poses of {earlier}. Import them with different --out.")
        return output, self.pool.submit(self._write, skeletons, output)

    def _write(self, skeletons: Skeletons, output: Path) -> bool:
        if output.exists():
            try:
                old = native.load_header(output)
            except GaitpipeError:  # it may be a source
                raise GaitpipeError(f"{output} is in the way, and is no skeleton file. Give another --out.") from None
            if not self._force:
                if difference := _difference(old, skeletons):
                    raise GaitpipeError(f"{output} {difference}. Pass --force to replace it, or give another --out.")
                return False
        native.save(skeletons, output)
        return True


def _difference(old: Skeletons, new: Skeletons) -> str | None:
    """The old header is enough, as it holds a hash of the tracks."""
    changed = [key for key in new.made if old.made.get(key) != new.made[key]] + ["size"] * (old.size != new.size)
    if changed:
        return f"was made with other settings ({', '.join(changed)})"
    return None if vars(old) == vars(new) | {"tracks": ()} else "holds other skeletons"
