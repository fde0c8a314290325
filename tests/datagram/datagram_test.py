"""The datagram examples on one host, against Python's own sockets or each other on another."""

import os
import shlex
import socket
import struct
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from launch import BUILD, Cluster, Failure
from suite import Suite

PORT = 7200
PATIENCE = 20
PROGRAMS = BUILD / "tests" / "datagram"
TWO_HOSTS = Cluster(hosts=2)

suite = Suite()


@dataclass(frozen=True)
class Family:
    number: socket.AddressFamily
    second_host: str
    group: str


FAMILIES = (
    Family(socket.AF_INET, "10.77.0.2", "239.77.0.1"),
    Family(socket.AF_INET6, "fd77::2", "ff05::7701"),
)


def require_equal(got: object, wanted: object) -> None:
    if got != wanted:
        raise Failure(f"got {got!r:.200}, and not {wanted!r:.200}")


@contextmanager
def example(host: str, name: str, *arguments: object) -> Iterator[Iterator[str]]:
    """Gives the lines that it prints. It must then end well by itself."""
    command = shlex.join(["timeout", str(PATIENCE), str(PROGRAMS / name), *map(str, arguments)])
    environment = {**os.environ, "FI_PROVIDER_PATH": str(BUILD / "lib" / "libfabric")}
    with subprocess.Popen(
        ["on", host, command], env=environment, stdout=subprocess.PIPE, text=True
    ) as process:
        assert process.stdout
        yield (line.rstrip() for line in process.stdout)
    require_equal(process.returncode, 0)


def plain_socket(family: Family) -> socket.socket:
    plain = socket.socket(family.number, socket.SOCK_DGRAM)
    plain.settimeout(PATIENCE)
    index = socket.if_nametoindex("eth0")
    if family.number == socket.AF_INET:
        plain.setsockopt(socket.IPPROTO_IP, socket.IP_MULTICAST_IF, struct.pack("8xi", index))
    else:
        plain.setsockopt(socket.IPPROTO_IPV6, socket.IPV6_MULTICAST_IF, index)
    return plain


def join(plain: socket.socket, family: Family) -> None:
    group = socket.inet_pton(family.number, family.group)
    index = socket.if_nametoindex("eth0")
    plain.bind((family.group, PORT))
    if family.number == socket.AF_INET:
        request = group + struct.pack("4xi", index)
        plain.setsockopt(socket.IPPROTO_IP, socket.IP_ADD_MEMBERSHIP, request)
    else:
        request = group + struct.pack("i", index)
        plain.setsockopt(socket.IPPROTO_IPV6, socket.IPV6_JOIN_GROUP, request)


@suite.in_cluster(TWO_HOSTS)
def python_gets_its_datagrams_back() -> None:
    payloads = [os.urandom(size) for size in (1, 0, 1472, 1473, 65507)]
    for family in FAMILIES:
        with example("h2", "datagram_echo", family.second_host, PORT, len(payloads)) as lines:
            require_equal(next(lines), "ready")
            with plain_socket(family) as plain:
                plain.connect((family.second_host, PORT))
                for payload in payloads:
                    plain.send(payload)
                    require_equal(plain.recv(1 << 16), payload)


@suite.in_cluster(TWO_HOSTS)
def python_sends_to_a_group() -> None:
    for family in FAMILIES:
        with example("h2", "multicast_listener", family.group, PORT, 1) as lines:
            require_equal(next(lines), "joined")
            with plain_socket(family) as plain:
                plain.sendto(b"from Python", (family.group, PORT))
            require_equal(list(lines), ["from Python"])


@suite.in_cluster(TWO_HOSTS)
def python_hears_a_burst_as_single_datagrams() -> None:
    # The long ones exceed the MTU, so the kernel refuses to segment them.
    words = [f"word{n:02}" for n in range(70)] + [letter * 2000 for letter in "abc"] + ["end"]
    for family in FAMILIES:
        with plain_socket(family) as plain:
            join(plain, family)
            with example("h2", "multicast_sender", family.group, PORT, *words):
                require_equal([plain.recv(1 << 16).decode() for _ in words], words)


@suite.in_cluster(TWO_HOSTS)
def the_multicast_pair_talks_across_hosts() -> None:
    for family in FAMILIES:
        with example("h2", "multicast_listener", family.group, PORT, 2) as lines:
            require_equal(next(lines), "joined")
            with example("h1", "multicast_sender", family.group, PORT, "hello", "world"):
                require_equal(list(lines), ["hello", "world"])


suite.main()
