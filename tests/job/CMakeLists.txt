add_executable(job_member member.c)
target_link_libraries(job_member PRIVATE ripstop-job)

add_executable(job_ring ${PROJECT_SOURCE_DIR}/examples/ring.c)
target_link_libraries(job_ring PRIVATE ripstop-job PkgConfig::FABRIC)

ripstop_add_python_tests(job job_test.py)
