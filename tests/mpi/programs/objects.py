"""Passes Python objects round a ring. mpi4py receives them by matched probe."""

from mpi4py import MPI

world = MPI.COMM_WORLD
after, before = (world.rank + 1) % world.size, (world.rank - 1) % world.size
for length in (0, 100, 1_000_000):
    request = world.isend({"from": world.rank, "text": "x" * length}, dest=after)
    assert world.recv(source=before) == {"from": before, "text": "x" * length}
    request.wait()
assert world.allgather(world.rank) == list(range(world.size))
if world.rank == 0:
    print("objects ok")
