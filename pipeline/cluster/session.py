"""Connects to a Ray cluster, or starts one that nobody else can reach and that reaches nobody."""

import logging
import os
import re
import secrets
import socket
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, chdir, contextmanager
from importlib.util import find_spec
from pathlib import Path
from typing import Any
from unittest.mock import patch

from gaitmodels.errors import CallError, GaitpipeError

LOCAL = "local"
#: Where a node has a device that looks like a TPU, Ray would ask the cloud's metadata server about it.
NODE: dict[str, Any] = {"resources": {"TPU": 0}, "object_store_memory": 200 << 20}

_QUIET = {
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_ENABLE_UV_RUN_RUNTIME_ENV": "0",  # under `uv run` it would upload the working folder
}
_PRIVATE = {
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # on any system, this keeps every port on loopback
    "RAY_AUTH_MODE": "token",
    "RAY_enable_worker_prestart": "0",
    "RAY_prestart_worker_first_driver": "0",
}


def check(address: str, device: str | None) -> None:
    """Refuses a wrong request before any work."""
    if not re.fullmatch(r"local|auto|[^/\s]+:\d{1,5}", address):
        raise CallError(f"--ray takes local, auto, or the head node's HOST:PORT, not {address}.")
    if ":" in (device or ""):
        raise CallError("Ray gives each worker its GPU. Give --device cuda, without a number.")
    if not all(map(find_spec, ("ray", "pandas", "pyarrow"))):
        raise CallError("--ray needs Ray, which is not installed. In gaitpipe's folder, run: pip install '.[ray]'")


@contextmanager
def connected(address: str) -> Iterator[None]:
    """With `auto`, a program that has connected already keeps its connection."""
    with _variables(_QUIET), ExitStack() as stack:
        import ray
        from joblib import cpu_count

        if not ray.is_initialized():
            if address == LOCAL:
                stack.enter_context(private())
            # Whatever its settings, it would report each worker's death on stdout.
            stack.enter_context(patch("ray._private.worker.print_to_stdstream"))
            stack.callback(ray.shutdown, wait_for_processes=True)
            _connect(address, NODE | {"num_cpus": cpu_count(only_physical_cores=True)} if address == LOCAL else {})
        elif address != "auto":
            raise CallError(f"This program is connected to Ray already. Give the address auto, not {address}.")
        yield


@contextmanager
def private() -> Iterator[None]:
    """Nodes that start within it listen on loopback alone, demand a new token, and leave no logs behind."""
    from ray._private import node, ray_constants
    from ray._private.authentication_test_utils import reset_auth_token_state

    with ExitStack() as stack:
        # The paths of its sockets may be only about 100 bytes long, which a user's own temporary folder can exceed.
        parent = "/tmp" if os.name == "posix" else None
        folder = stack.enter_context(tempfile.TemporaryDirectory(dir=parent, ignore_cleanup_errors=True))
        stack.callback(reset_auth_token_state)
        own = {"RAY_TMPDIR": folder, "RAY_AUTH_TOKEN": secrets.token_hex()}
        stack.enter_context(_variables(_QUIET | _PRIVATE | own))
        # Ray may have read its variables already, when it was imported.
        stack.enter_context(patch.object(ray_constants, "ENABLE_RAY_CLUSTER", False))
        reset_auth_token_state()
        # With the dashboard and the usage reports both off, this process still asks three clouds' metadata servers.
        stack.enter_context(patch.object(node.Node, "start_api_server"))
        yield


@contextmanager
def _variables(values: dict[str, str]) -> Iterator[None]:
    """Only these are put back, since others that are set meanwhile keep libraries off the network."""
    before = {name: os.environ[name] for name in values if name in os.environ}
    os.environ.update(values)
    try:
        yield
    finally:
        for name in values:
            del os.environ[name]
        os.environ.update(before)


def _connect(address: str, options: dict[str, Any]) -> None:
    import ray

    host, _, port = address.rpartition(":")
    try:
        if host:  # Ray itself would keep trying for minutes
            socket.create_connection((host.strip("[]"), int(port)), timeout=10).close()
        # Workers look for modules in this folder first. In the user's, any `pipeline.py` would stand in for ours.
        with chdir(Path(__file__).parents[2]):
            ray.init(address, log_to_driver=False, logging_level=logging.ERROR, **options)
    except (OSError, OverflowError, RuntimeError, ray.exceptions.RayError) as error:
        advice = "Check the address, and that the cluster runs; or give --ray local." * (address != LOCAL)
        raise GaitpipeError(f"Ray cannot be used at {address} ({error}). {advice}".strip()) from error
