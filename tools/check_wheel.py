"""Builds the wheel, installs it in a scratch environment that borrows this one's libraries, and runs it elsewhere.

Run it as `python -m tools.check_wheel`.
"""

import os
import re
import shutil
import subprocess
import sys
import sysconfig
import tempfile
import tomllib
import venv
import zipfile
from pathlib import Path

from tools import models

ROOT = Path(__file__).resolve().parent.parent
PACKAGES = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["tool"]["setuptools"]["package-dir"]
COMMANDS = (
    "simulate --people 4 --out casia --layout casia-b --views 2",
    "study stages casia --recipe small --steps 2 --seeds 1 --only stages=4",
    "train --data casia --recipe small --no-enroll",
    "demo --detector blazepose",
)
#: What a server lacks. Copies inside a library's own wheel have a hash in their name, and do not match.
DISPLAY = re.compile(r"calling init: (\S*/lib(?:GL|EGL|OpenGL|X11|xcb|glib-2\.0|tk[\d.]*|Qt\w+)\.so\S*)")


def build(scratch: Path) -> Path:
    """From a copy, since what an earlier build left in the checkout could hide a missing file."""
    source, wanted = scratch / "source", set()
    for package, folder in PACKAGES.items():
        shutil.copytree(ROOT / folder, source / folder, ignore=shutil.ignore_patterns("__pycache__", ".*"))
        files = (file.relative_to(source / folder) for file in (source / folder).rglob("*") if file.is_file())
        wanted |= {Path(*package.split("."), file).as_posix() for file in files}
    for name in ("pyproject.toml", "requirements.txt", "README.md", "LICENSE"):
        shutil.copy(ROOT / name, source)
    pip(sys.executable, "wheel", "--wheel-dir", scratch, source)
    [wheel] = scratch.glob("*.whl")
    with zipfile.ZipFile(wheel) as archive:
        packed = {name for name in archive.namelist() if ".dist-info/" not in name}
    assert packed == wanted, (
        f"The wheel lacks {sorted(wanted - packed)}, and should not have {sorted(packed - wanted)}."
    )
    return wheel


def install(wheel: Path, folder: Path) -> Path:
    """The folder of its commands."""
    venv.create(folder)
    paths = sysconfig.get_paths("venv", {"base": folder, "platbase": folder})
    # A path alone does not run that folder's own .pth files, so the editable checkout stays out of reach.
    Path(paths["purelib"], "borrowed.pth").write_text(sysconfig.get_path("purelib"), "locale")
    pip(Path(paths["scripts"], "python"), "install", "--ignore-installed", wheel)
    return Path(paths["scripts"])


def pip(python: Path | str, action: str, *words: Path | str) -> None:
    subprocess.run([python, "-I", "-m", "pip", action, "--quiet", "--no-deps", *words], check=True)


def main() -> None:
    models.prepare()
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        scripts = install(wheel := build(scratch), installed := scratch / "environment")
        (elsewhere := scratch / "elsewhere").mkdir()
        env = os.environ | {"PYTHONPATH": "", "LD_DEBUG": "libs", "LD_DEBUG_OUTPUT": str(scratch / "loaded")}
        before = {file: file.lstat().st_mtime_ns for file in installed.rglob("*")}
        for words in COMMANDS:
            subprocess.run([scripts / "gaitpipe", *words.split()], cwd=elsewhere, env=env, check=True, timeout=600)
        assert before == {file: file.lstat().st_mtime_ns for file in installed.rglob("*")}, "It wrote into its install."
        display = {own for log in scratch.glob("loaded.*") for own in DISPLAY.findall(log.read_text("latin-1"))}
        assert not display, f"It loads {sorted(display)}."
    print(f"{wheel.name} is whole, and runs from another folder.")


if __name__ == "__main__":
    main()
