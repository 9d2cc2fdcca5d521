import hashlib
import json
import shutil
import threading
from dataclasses import replace
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler
from pathlib import Path

import pytest
from click.testing import CliRunner

from gaitmodels.errors import GaitpipeError
from pipeline import catalog, weights
from pipeline.cli.models import models
from tests import stand_ins
from tests.cast import encode, gaitpipe, grey


@pytest.fixture
def server(tmp_path, monkeypatch):
    """Serves the test's folder, and gives the test a models folder and a cache of its own."""
    requests = []

    class Handler(SimpleHTTPRequestHandler):
        def log_request(self, *_):
            requests.append(self.path)

        def copyfile(self, source, target):
            target.write(source.read(3 if self.path.endswith("?drops") else -1))

    monkeypatch.setenv("no_proxy", "127.0.0.1")
    Path("models").mkdir()
    for model in (weights.BLAZEPOSE_DETECTOR, weights.BLAZEPOSE_LANDMARKS):
        Path("models", model.name).write_bytes(model.path.read_bytes())
    monkeypatch.setenv("GAITPIPE_MODELS", str(tmp_path / "models"))
    monkeypatch.setenv("GAITPIPE_CACHE", str(tmp_path / "cache"))
    with HTTPServer(("127.0.0.1", 0), partial(Handler, directory=tmp_path)) as http:
        threading.Thread(target=http.serve_forever, daemon=True).start()
        monkeypatch.setenv("HF_ENDPOINT", f"http://127.0.0.1:{http.server_port}/hub/")
        url = weights.Url(f"http://127.0.0.1:{http.server_port}/file")
        yolo = replace(catalog.MODELS["yolo"], files=(replace(weights.YOLO, source=url),))
        monkeypatch.setitem(catalog.MODELS, "yolo", yolo)
        yield url, requests
        http.shutdown()


def test_a_download_is_verified_and_made_once(server):
    url, requests = server
    model = weights.ModelFile("m.bin", hashlib.sha256(b"weights").hexdigest(), "MIT", url)
    Path("file").write_bytes(b"tampered")
    with pytest.raises(weights.DownloadError, match="wrong SHA-256"):
        model.fetch()
    assert len(list(Path("models").iterdir())) == 2
    Path("file").write_bytes(b"weights")
    assert model.fetch().read_bytes() == model.fetch().read_bytes() == b"weights"
    assert len(requests) == 2
    model.path.write_bytes(b"rot")
    with pytest.raises(GaitpipeError, match=r"m\.bin is damaged"):
        model.fetch()


def test_a_download_is_checked_by_the_start_of_its_hash_and_by_its_length(server):
    url, _ = server
    for name in ("m-9a129038_20220909.pth", "m-00000000_20220909.pth", "file"):
        Path(name).write_bytes(b"weights")
    folder = url.address.removesuffix("file")
    assert catalog.openmmlab(f"{folder}m-9a129038_20220909.pth").fetch().read_bytes() == b"weights"
    with pytest.raises(weights.DownloadError, match="wrong SHA-256"):
        catalog.openmmlab(f"{folder}m-00000000_20220909.pth").fetch()
    with pytest.raises(weights.DownloadError, match="cut short"):
        weights.ModelFile("m.bin", "", "MIT", weights.Url(f"{url}?drops")).fetch()
    assert len(list(Path("models").iterdir())) == 3


def test_the_first_download_of_openpose_states_its_licence(server, caplog):
    Path("hub/lllyasviel/Annotators/resolve/main").mkdir(parents=True)
    Path("hub/lllyasviel/Annotators/resolve/main/body_pose_model.pth").write_bytes(b"weights")
    for _ in range(2):
        replace(weights.OPENPOSE, sha256=hashlib.sha256(b"weights").hexdigest()).fetch()
    assert caplog.text.count("non-commercial research only") == 1


def test_models_are_fetched_listed_and_then_used_offline(server, ann_frames):
    def cached():
        entries = map(json.loads, CliRunner().invoke(models, ["list", "--json"]).stdout.splitlines())
        return [entry["name"] for entry in entries if entry["cached"]]

    _, requests = server
    shutil.copytree(stand_ins.VITPOSE, "hub/usyd-community/vitpose-base-simple/resolve/main")
    assert cached() == ["blazepose"]
    assert "no pose estimator" in str(CliRunner().invoke(models, ["fetch", "vitpose", "other"]).exception)
    assert not requests
    result = CliRunner().invoke(models, ["fetch", "openpose", "vitpose"])
    assert result.exit_code == 1 and "404" in result.stderr and "vitpose: ready" in result.stdout
    assert cached() == ["blazepose", "vitpose"] and len(requests) == 4
    assert "models fetch yolo" in CliRunner().invoke(models, ["fetch", "vitpose"]).stderr
    assert "hrnet 115 Apache-2.0 74.9 no" in " ".join(CliRunner().invoke(models, ["list"]).stdout.split())
    clip = encode("a.mp4", ann_frames[40:44])
    assert "1 track" in gaitpipe("extract", clip, "--pose", "vitpose", "--detector", "blazepose").stdout
    assert len(requests) == 4


def test_without_yolo_the_default_falls_back_and_a_named_one_fails(server, ann_clip):
    _, requests = server
    for _ in range(2):
        result = gaitpipe("extract", ann_clip)
        assert result.stderr.count("close to the camera") == 1 and "1 track" in result.stdout
    assert len(requests) == 1
    assert "could not be downloaded" in gaitpipe("extract", ann_clip, "--detector", "yolo", status=1).stderr
    assert len(requests) == 2


def test_a_damaged_converted_model_is_named_and_made_again(server):
    gaitpipe("extract", encode("a.mp4", grey(2)), "--detector", "blazepose")
    file = next(Path("cache").rglob("blazepose-detector-*.zip"))
    data = bytearray(file.read_bytes())
    data[-9999] ^= 1
    file.write_bytes(data)
    told = [gaitpipe("extract", encode(f"{name}.mp4", grey(2)), "--detector", "blazepose").stderr for name in "bc"]
    assert f"{file.name} is damaged, and is made again" in told[0] and "damaged" not in told[1]
