ripstop_add_python_tests(launch faults_test.py)
ripstop_add_python_tests(launch usage_test.py)
ripstop_add_python_tests(launch encrypt_test.py)
