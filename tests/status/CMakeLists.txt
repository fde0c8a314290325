add_executable(status_subject subject.c)
target_link_libraries(status_subject PRIVATE test_support)

ripstop_add_python_tests(status status_test.py)
ripstop_add_python_tests(status diagnosis_test.py)
