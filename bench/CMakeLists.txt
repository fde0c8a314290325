# MPI programs are built for each MPI by whoever launches them. These need none.
foreach(program native crowd)
  add_executable(bench_${program} ${program}.c)
  target_link_libraries(bench_${program} PRIVATE ripstop-job PkgConfig::FABRIC)
endforeach()

add_executable(bench_fabric fabric.c)
target_link_libraries(bench_fabric PRIVATE PkgConfig::FABRIC)
