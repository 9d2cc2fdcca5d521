"""What a whole gaitpipe process imports and connects to."""

import os
import re
import subprocess
import sys
from pathlib import Path

import gaitmodels
from tests import stand_ins
from tests.cast import encode, gaitpipe

WATCH = """
import sys

def watch(event, arguments):
    if event in ("socket.connect", "socket.getaddrinfo", "socket.gethostbyname", "socket.sendto"):
        with open({log!r}, "a") as log:
            print(event, arguments, file=log)
        raise OSError("no network in this test")

sys.addaudithook(watch)
"""

FIRST_CALLS = """
import builtins, faulthandler, threading, time
import numpy as np
from pipeline.pose.blazepose import BlazePose

faulthandler.dump_traceback_later(60, exit=True)
estimator, plain, found = BlazePose(), builtins.__import__, []

def slow_import(name, *rest, **options):
    if name == "numpy" and rest[3:4] == (0,) and rest[2] == []:  # as native code asks
        time.sleep(0.5)
    return plain(name, *rest, **options)

def estimate():
    found.extend(estimator([np.zeros((64, 64, 3), np.uint8)], [np.array([[0, 0, 32, 64]])]))

builtins.__import__ = slow_import
threads = [threading.Thread(target=estimate) for _ in range(4)]
for step in (threading.Thread.start, threading.Thread.join):
    list(map(step, threads))
print(len(found))
"""


def run(*arguments, env=None):
    done = subprocess.run([sys.executable, *map(str, arguments)], capture_output=True, text=True, env=env)
    assert done.returncode == 0, done.stderr
    return done


def imported(*arguments):
    return set(re.findall(r"\| +(\w+)\S*$", run("-X", "importtime", "-m", "pipeline", *arguments).stderr, re.M))


def test_help_imports_nothing_heavy():
    modules = imported("--help")
    assert "click" in modules and not modules & {"numpy", "torch", "cv2", "av", "openvino", "ultralytics", "tqdm"}


def test_a_warm_identify_imports_no_torch(gallery, ann_clip):
    modules = imported("identify", ann_clip, "--render", "out.mp4", "--device", "cpu")
    assert "openvino" in modules and not modules & {"torch", "ultralytics"}


def test_a_warm_vitpose_imports_no_torch(ann_frames, ann_skeletons, monkeypatch):
    stand_ins.install_vitpose(monkeypatch)
    gaitpipe("extract", encode("a.mp4", ann_frames[40:44]), "--pose", "vitpose", "--device", "cpu")
    modules = imported("extract", encode("b.mp4", ann_frames[50:54]), "--pose", "vitpose", "--device", "cpu")
    assert "openvino" in modules and not modules & {"torch", "transformers"}


def test_threads_that_first_run_a_network_at_the_same_moment_all_finish():
    """The moment in which OpenVINO looks NumPy up is drawn out, so that every thread meets it."""
    assert run("-c", FIRST_CALLS).stdout.split() == ["4"]


def test_a_whole_run_opens_no_connection(videos, ann_clip, ann_frames, tmp_path):
    """Conversion included. Libraries keep quiet when they see that they are under test, so that is hidden."""
    log = tmp_path / "connections"
    Path("sitecustomize.py").write_text(WATCH.format(log=str(log)))
    Path("home").mkdir()
    hidden = ("CI", "PYTEST", "YOLO", "ULTRALYTICS", "OPENVINO", "GITHUB", "XDG")
    env = {key: value for key, value in os.environ.items() if not key.startswith(hidden)}
    env["PYTHONPATH"] = os.pathsep.join([str(tmp_path), str(Path(gaitmodels.__file__).parents[1])])
    env |= {"GAITPIPE_CACHE": str(tmp_path / "cache"), "HOME": str(tmp_path / "home")}
    run("-m", "pipeline", "enroll", "--name", "ann", videos / "ann", env=env)
    assert " ann " in run("-m", "pipeline", "identify", ann_clip, env=env).stdout
    short = encode("a.mp4", ann_frames[40:44])
    assert "1 track" in run("-m", "pipeline", "extract", short, "--pose", stand_ins.VITPOSE, env=env).stdout
    assert not log.exists() and not list(Path("home").rglob("*"))
    # The watch itself works.
    subprocess.run(
        [sys.executable, "-c", "import socket; socket.gethostbyname('localhost')"], env=env, capture_output=True
    )
    assert "localhost" in log.read_text()


def test_gaitmodels_never_imports_pipeline():
    sources = list(Path(gaitmodels.__file__).parent.rglob("*.py"))
    assert sources and not [
        path for path in sources if re.search(r"^\s*(from|import) pipeline", path.read_text(), re.M)
    ]
