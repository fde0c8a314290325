add_executable(made_up_survey made_up_survey.c)
target_link_libraries(made_up_survey PRIVATE rs_tools)

ripstop_add_python_tests(tools tools_test.py)
