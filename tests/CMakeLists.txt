# Every folder here that has a CMakeLists.txt is a suite. Tests are named SUITE.NAME and carry the
# label SUITE; the sanitizer presets run the labels unit, api and sim.

# A test that cannot run prints why and exits with this status.
set(RIPSTOP_SKIP_STATUS 77)

# ripstop_add_test(SUITE NAME COMMAND [ARG...])
function(ripstop_add_test suite name)
  add_test(NAME ${suite}.${name} COMMAND ${ARGN})
  set_tests_properties(${suite}.${name} PROPERTIES LABELS ${suite}
                       SKIP_RETURN_CODE ${RIPSTOP_SKIP_STATUS})
endfunction()

file(GLOB suites CONFIGURE_DEPENDS */CMakeLists.txt)
foreach(suite IN LISTS suites)
  cmake_path(GET suite PARENT_PATH folder)
  add_subdirectory(${folder})
endforeach()
