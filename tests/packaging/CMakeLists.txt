ripstop_add_python_tests(packaging packaging_test.py)
ripstop_schedule(packages_run COST 15)
