ripstop_add_python_tests(mpi guest_test.py)
ripstop_add_python_tests(mpi mpi_test.py)
ripstop_add_python_tests(mpi endurance_test.py)
ripstop_add_python_tests(mpi cross_test.py)
ripstop_add_python_tests(mpi outage_test.py)
ripstop_add_python_tests(mpi applications_test.py)

ripstop_schedule("eighty_ranks|memcheck" COST 20)
# Their ranks wait for each other at every step, and get on only while both have a core.
ripstop_schedule([.]cross_ ${RIPSTOP_ALONE})
