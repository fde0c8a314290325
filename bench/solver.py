"""PETSc's conjugate gradients on a small Poisson problem: bound by latency, as strong scaling is.

    mpirun -n 8 /usr/bin/python3 solver.py SIDE SOLVES
"""

import sys
import time

from petsc4py import PETSc  # type: ignore[import]

side, solves = map(int, sys.argv[1:])
matrix = PETSc.Mat().createAIJ([side * side] * 2, nnz=(5, 4))
for row in range(*matrix.getOwnershipRange()):
    y, x = divmod(row, side)
    matrix[row, row] = 4
    for near_y, near_x in (y - 1, x), (y + 1, x), (y, x - 1), (y, x + 1):
        if 0 <= near_y < side and 0 <= near_x < side:
            matrix[row, near_y * side + near_x] = -1
matrix.assemble()
solution, ones = matrix.createVecs()
ones.set(1)
solver = PETSc.KSP().create()
solver.setOperators(matrix)
solver.setType("cg")
solver.getPC().setType("jacobi")
solver.setTolerances(rtol=1e-10, max_it=9999)
solver.solve(ones, solution)

start = time.perf_counter()
for _ in range(solves):
    solver.solve(ones, solution)
seconds = time.perf_counter() - start
assert (matrix * solution - ones).norm() < 1e-6 * ones.norm()
PETSc.Sys.Print(f"{solves / seconds:.3f} solves/s of {solver.getIterationNumber()} iterations")
