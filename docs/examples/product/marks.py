"""Send marks to edgesoak. Outside a run this does nothing."""

import os
import socket


def mark(request: str, *words: object) -> None:
    if path := os.environ.get("EDGESOAK_MARK_SOCKET"):
        with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as sender:
            sender.sendto(" ".join(map(str, (request, *words))).encode(), path)
