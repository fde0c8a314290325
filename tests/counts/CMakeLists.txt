# The budgets are for optimised code.
if(NOT CMAKE_BUILD_TYPE STREQUAL "Release" OR RIPSTOP_SANITIZE OR NOT RIPSTOP_LTO)
  return()
endif()

add_executable(counts_traffic traffic.c)
target_link_libraries(counts_traffic PRIVATE PkgConfig::FABRIC)
set_target_properties(counts_traffic PROPERTIES ENABLE_EXPORTS ON)
ripstop_add_python_tests(counts counts_test.py)
