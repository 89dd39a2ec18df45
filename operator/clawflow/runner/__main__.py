"""`python -m clawflow.runner`: the process that the operator starts for a Run, in a pod or locally."""

import argparse
import os
import socket
import sys
from pathlib import Path

from clawflow import importing
from clawflow.runner.clawteam import forkserver


def _arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="clawflow-runner")
    parser.add_argument("--dir", type=Path, required=True, help="the Run's folder")
    parser.add_argument("--mounts", type=Path, required=True, help="holds secrets/ and configmaps/")
    where = parser.add_mutually_exclusive_group(required=True)
    where.add_argument("--port", type=int, help="listen on this port of every address")
    where.add_argument("--fd", type=int, help="listen on this inherited socket")
    parser.add_argument("--publisher", help="the publisher's URL; else it runs in this process")
    parser.add_argument("--allow-agents", action="store_true", help="start real agent CLIs")
    parser.add_argument("--agents", action="store_true", help="the Flow has agents: start clawteam at once")
    return parser.parse_args()


def _listener(arguments: argparse.Namespace) -> socket.socket:
    if arguments.fd is not None:
        os.set_inheritable(arguments.fd, False)
        return socket.socket(fileno=arguments.fd)
    both = socket.has_dualstack_ipv6()
    return socket.create_server(
        ("", arguments.port), family=socket.AF_INET6 if both else socket.AF_INET, dualstack_ipv6=both
    )


def main() -> None:
    arguments = _arguments()
    listener = _listener(arguments)
    if arguments.agents:
        forkserver.start_early()  # its imports then overlap ours

    with importing.quickly():
        import asyncio
        import signal

        from clawflow import processes
        from clawflow.runner.context import Site
        from clawflow.runner.folder import RunFolder
        from clawflow.runner.server import Server

    async def serve() -> int:
        processes.watch_children_without_threads()
        folder = RunFolder(arguments.dir.absolute())
        folder.create()
        site = Site(folder, arguments.mounts.absolute(), arguments.allow_agents, arguments.publisher)
        hashes = os.environ["CLAWFLOW_TOKEN_SHA256"], os.environ.get("CLAWFLOW_PUBLISHER_TOKEN_SHA256")
        server = Server(site, *hashes)
        asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, server.on_sigterm)
        return await server.serve(listener)

    sys.exit(asyncio.run(serve()))


if __name__ == "__main__":
    main()
