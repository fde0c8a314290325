# Every folder here that has a CMakeLists.txt is a suite. Tests are named SUITE.NAME and carry the
# label SUITE; the sanitizer presets run the labels unit, api, sim and fuzz.

# A test that cannot run prints why and exits with this status.
set(RIPSTOP_SKIP_STATUS 77)

# ripstop_add_test(SUITE NAME COMMAND [ARG...])
function(ripstop_add_test suite name)
  add_test(NAME ${suite}.${name} COMMAND ${ARGN})
  set_tests_properties(${suite}.${name} PROPERTIES LABELS ${suite}
                       SKIP_RETURN_CODE ${RIPSTOP_SKIP_STATUS})
endfunction()

find_package(Python3 3.10 COMPONENTS Interpreter)

# ripstop_add_python_tests(SUITE FILE) adds each test of a file written with rigs/suite.py.
function(ripstop_add_python_tests suite file)
  if(NOT Python3_FOUND)
    message(STATUS "The ${suite} tests are off: Python 3.10 or later was not found")
    return()
  endif()
  cmake_path(ABSOLUTE_PATH file)
  set(environment PYTHONPATH=${PROJECT_SOURCE_DIR}/tests/rigs RIPSTOP_BUILD=${PROJECT_BINARY_DIR})
  set(command ${Python3_EXECUTABLE} -B ${file})
  execute_process(COMMAND ${CMAKE_COMMAND} -E env ${environment} ${command} --list
                  OUTPUT_VARIABLE names OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${file})
  string(REPLACE "\n" ";" names "${names}")
  foreach(name IN LISTS names)
    ripstop_add_test(${suite} ${name} ${command} ${name})
    set_property(TEST ${suite}.${name} PROPERTY ENVIRONMENT ${environment})
  endforeach()
endfunction()

file(GLOB suites CONFIGURE_DEPENDS */CMakeLists.txt)
foreach(suite IN LISTS suites)
  cmake_path(GET suite PARENT_PATH folder)
  add_subdirectory(${folder})
endforeach()
