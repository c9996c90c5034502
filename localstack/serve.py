"""The servers that `run` starts where there is no Docker.

Usage: serve.py localstack|dynamodb PORT
"""

from __future__ import annotations

import inspect
import ipaddress
import os
import runpy
import socket
import sys
import threading
from collections.abc import Iterable
from typing import Any
from wsgiref.types import StartResponse, WSGIEnvironment


def is_loopback(host: object) -> bool:
    try:
        return ipaddress.ip_address(str(host)).is_loopback
    except ValueError:
        return host == "localhost"


def refuse_outbound(event: str, args: tuple[Any, ...]) -> None:
    """An audit hook that fails every connection and look-up beyond loopback."""
    if event in ("socket.connect", "socket.sendto", "socket.sendmsg"):
        if args[0].family not in (socket.AF_INET, socket.AF_INET6) or args[1] is None:
            return
        host = args[1][0]
    elif event in ("socket.getaddrinfo", "socket.gethostbyname", "socket.gethostbyaddr"):
        host = args[0]
    else:
        return
    if host is not None and not is_loopback(host):
        print(f"refused an outbound call to {host}", file=sys.stderr)
        raise socket.gaierror(f"{host} is not a loopback address")


def exit_with_launcher() -> None:
    """The launcher holds standard input open for as long as it lives."""
    while os.read(0, 1):
        pass
    os._exit(0)


def serve_localstack(port: int) -> None:
    os.environ.update(
        GATEWAY_LISTEN=f"127.0.0.1:{port}",
        LOCALSTACK_HOST=f"127.0.0.1:{port}",
        FILESYSTEM_ROOT=os.getcwd(),
        SERVICES="s3,secretsmanager,sqs",
        EAGER_SERVICE_LOADING="1",
        SQS_ENDPOINT_STRATEGY="path",
        SQS_DISABLE_CLOUDWATCH_METRICS="1",
        DISABLE_EVENTS="1",
        DNS_ADDRESS="0",
        SKIP_SSL_CERT_DOWNLOAD="1",
        OVERRIDE_IN_DOCKER="0",
        # Keep it away from any Docker engine.
        DOCKER_CMD="false",
        DOCKER_HOST=f"unix://{os.getcwd()}/no-docker",
    )
    runpy.run_module("localstack.runtime.main", run_name="__main__")


def query_without_sorting_the_table() -> None:
    """moto sorts the whole table for each query, and then sorts what it picks from that."""
    from moto.dynamodb.models.table import Table

    query = Table.query
    signature = inspect.signature(query)

    def quicker(table: Any, *args: Any, **options: Any) -> Any:
        asked = signature.bind(table, *args, **options).arguments
        partitions = table.items.values() if asked.get("index_name") else [table.items.get(asked["hash_key"], {})]
        table.all_items = lambda: [item for partition in partitions for item in partition.values()]
        try:
            return query(table, *args, **options)
        finally:
            del table.all_items

    Table.query = quicker


def serve_dynamodb(port: int) -> None:
    """Serve moto, since LocalStack's own DynamoDB is a download from Amazon."""
    from moto.moto_server.werkzeug_app import create_backend_app
    from werkzeug.serving import run_simple

    query_without_sorting_the_table()
    moto = create_backend_app("dynamodb")
    lock = threading.Lock()

    # moto is not thread-safe: left alone, a conditional write has many winners.
    def one_at_a_time(environ: WSGIEnvironment, start: StartResponse) -> Iterable[bytes]:
        with lock:
            return list(moto(environ, start))

    run_simple("127.0.0.1", port, one_at_a_time, threaded=True)


if __name__ == "__main__":
    sys.addaudithook(refuse_outbound)
    threading.Thread(target=exit_with_launcher, daemon=True).start()
    {"localstack": serve_localstack, "dynamodb": serve_dynamodb}[sys.argv[1]](int(sys.argv[2]))
