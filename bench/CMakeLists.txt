# The yardstick is built for each MPI by whoever launches it. This one needs none.
add_executable(bench_native native.c)
target_link_libraries(bench_native PRIVATE ripstop-job PkgConfig::FABRIC)
