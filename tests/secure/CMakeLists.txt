ripstop_add_python_tests(secure secure_test.py)

add_executable(secure-suite suite.c keys.c scribbling.c)
target_include_directories(secure-suite PRIVATE ${PROJECT_SOURCE_DIR}/src)
target_link_libraries(secure-suite PRIVATE test_support)
# Labelled api, so that it runs under the sanitizers too.
ripstop_add_test(api secure ${PROJECT_SOURCE_DIR}/tests/rigs/testhosts -n 1
  env FI_PROVIDER_PATH=${PROJECT_BINARY_DIR}/lib/libfabric IPATH_NO_BACKTRACE=1 HFI_NO_BACKTRACE=1
  $<TARGET_FILE:secure-suite>)
ripstop_add_python_tests(secure guard_test.py)
