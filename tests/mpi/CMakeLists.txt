ripstop_add_python_tests(mpi guest_test.py)
ripstop_add_python_tests(mpi mpi_test.py)
ripstop_add_python_tests(mpi endurance_test.py)
ripstop_add_python_tests(mpi cross_test.py)
