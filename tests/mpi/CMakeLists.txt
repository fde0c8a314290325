ripstop_add_python_tests(mpi mpi_test.py)
