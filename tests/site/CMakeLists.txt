ripstop_add_python_tests(site site_test.py)
ripstop_schedule(slurm COST 15)
