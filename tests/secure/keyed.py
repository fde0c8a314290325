"""What the tests of keyed jobs share."""

import socket
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

from launch import RIPSTOP, run

T = TypeVar("T")


def keygen(name: str = "job.key") -> str:
    run([RIPSTOP, "keygen", name]).check()
    return str(Path(name).resolve())


def captured(action: Callable[[], T]) -> tuple[T, bytes]:
    """What the action returns, and all that passed this host's interface meanwhile."""
    every_protocol, receive_buffer_force = 3, 33
    with socket.socket(socket.AF_PACKET, socket.SOCK_RAW | socket.SOCK_NONBLOCK) as tap:
        try:
            tap.setsockopt(socket.SOL_SOCKET, receive_buffer_force, 1 << 24)
        except PermissionError:
            tap.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 1 << 24)
        tap.bind(("eth0", every_protocol))
        result = action()
        packets = bytearray()
        try:
            while True:
                packets += tap.recv(1 << 18)
        except BlockingIOError:
            return result, bytes(packets)
