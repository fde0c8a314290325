ripstop_add_python_tests(cli cli_test.py)
