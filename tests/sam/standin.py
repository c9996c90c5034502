"""The SAM CLI, with the runtime interface emulator in the place of a container.

SAM itself reads the arguments, the template and the variables of `local invoke`.
TARRY_TEST_STAND_IN is the folder where the stand-in for Docker notes its network.
"""

import argparse
import json
import os
import shutil
import socket
import subprocess
import sys
import time
import urllib.error
import urllib.request
from pathlib import Path
from typing import Any
from unittest.mock import MagicMock

from samcli.cli.main import cli
from samcli.local.docker.container_client_factory import ContainerClientFactory
from samcli.local.lambdafn.runtime import LambdaRuntime

LOCALSTACK = "http://localstack:4566"


def build() -> None:
    """Hand over the functions that tests/sam/run has built."""
    parser = argparse.ArgumentParser()
    parser.add_argument("--build-dir", required=True)
    parser.add_argument("--parameter-overrides", choices=["Architecture=arm64", "Architecture=x86_64"], required=True)
    folder = parser.parse_args(sys.argv[2:]).build_dir
    if os.environ.get("CGO_ENABLED") != "0":
        sys.exit("built with cgo, a function needs a C library that its container may lack")
    shutil.rmtree(folder, ignore_errors=True)
    shutil.copytree(os.environ["TARRY_TEST_SAM_BUILD"], folder, copy_function=os.link)


def free_addresses() -> list[str]:
    with socket.create_server(("127.0.0.1", 0)) as a, socket.create_server(("127.0.0.1", 0)) as b:
        return [f"127.0.0.1:{s.getsockname()[1]}" for s in (a, b)]


def invoke(runtime: Any, function: Any, event: str, *_: Any, stdout: Any, **__: Any) -> None:
    network, port = (Path(os.environ["TARRY_TEST_STAND_IN"]) / "network").read_text().split()
    if runtime._container_manager.docker_network_id != network:
        sys.exit(f"network {runtime._container_manager.docker_network_id} not found")
    if function.architecture != os.uname().machine.replace("aarch64", "arm64"):
        sys.exit(f"exec format error: the container is for {function.architecture}")
    variables = function.env_vars.resolve()
    if variables["AWS_ENDPOINT_URL"] != LOCALSTACK or "127.0.0.1" in json.dumps(variables):
        sys.exit(f"a container cannot reach LocalStack with {variables}")

    address, runtime_address = free_addresses()
    emulator = subprocess.Popen(
        [
            os.environ["TARRY_TEST_EMULATOR"],
            *("--runtime-interface-emulator-address", address, "--runtime-api-address", runtime_address),
            Path(function.code_abs_path) / function.handler,
        ],
        env={name: value.replace(LOCALSTACK, f"http://127.0.0.1:{port}") for name, value in variables.items()},
        stdout=sys.stderr,
    )
    try:
        while emulator.poll() is None:
            try:
                url = f"http://{address}/2015-03-31/functions/function/invocations"
                with urllib.request.urlopen(url, event.encode()) as response:
                    stdout.write_str(json.dumps(json.load(response)))  # as SAM does, with spaces
                    return
            except urllib.error.URLError as error:
                if not isinstance(error.reason, ConnectionRefusedError):
                    raise
                time.sleep(0.02)
    finally:
        emulator.terminate()
        emulator.wait()


if sys.argv[1] == "build":
    build()
else:
    ContainerClientFactory.create_client = MagicMock()  # every client comes from here, so no engine is looked for
    LambdaRuntime.invoke = invoke
    cli(prog_name="sam")
