file(GLOB sources CONFIGURE_DEPENDS *.c)
add_executable(collective-suite ${sources} ../api/atomic_model.c)
target_link_libraries(collective-suite PRIVATE test_support)

# What does not depend on the kind of link runs once.
set(tcp_tests failure.killed* failure.closed* failure.member_that*
              results.every_algorithm* results.many* addresses.*)
foreach(link shm tcp)
  ripstop_add_test(collective ${link} ${PROJECT_SOURCE_DIR}/tests/rigs/testhosts -n 1
                   env FI_PROVIDER_PATH=${PROJECT_BINARY_DIR}/lib/libfabric FI_RIPSTOP_LINKS=${link}
                   $<TARGET_FILE:collective-suite> ${${link}_tests})
endforeach()
# Its members yield while they wait, so a neighbour that spins slows it tenfold.
set_tests_properties(collective.tcp PROPERTIES PROCESSORS 3)

add_executable(example_allreduce ${PROJECT_SOURCE_DIR}/examples/allreduce.c)
target_link_libraries(example_allreduce PRIVATE ripstop-job PkgConfig::FABRIC)
ripstop_add_python_tests(collective example_test.py)
ripstop_schedule("shm|tcp" COST 10)
