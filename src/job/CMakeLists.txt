# The code is the layer rs_job, which the command and the tests link. This makes a library of it.

option(RIPSTOP_PMIX "Join jobs through PMIx, if libpmix is there" ON)
if(RIPSTOP_PMIX)
  pkg_check_modules(PMIX IMPORTED_TARGET pmix>=4)
endif()

add_library(ripstop-job SHARED $<TARGET_OBJECTS:rs_job>)
target_link_libraries(ripstop-job PRIVATE rs_cipher)
target_include_directories(rs_job PUBLIC ${PROJECT_SOURCE_DIR}/include)
target_include_directories(ripstop-job INTERFACE ${PROJECT_SOURCE_DIR}/include)

if(RIPSTOP_PMIX AND PMIX_FOUND)
  target_compile_definitions(rs_job PUBLIC RS_HAVE_PMIX)
  # By path: pkg-config's flags would add a run path that belongs to this machine.
  target_include_directories(rs_job SYSTEM PRIVATE ${PMIX_INCLUDE_DIRS})
  target_link_libraries(rs_job PRIVATE ${PMIX_LINK_LIBRARIES})
  target_link_libraries(ripstop-job PRIVATE ${PMIX_LINK_LIBRARIES})
else()
  message(STATUS "PMIx is off, so libripstop-job and 'ripstop check' cannot run under mpirun: "
                 "it needs RIPSTOP_PMIX=ON and libpmix 4 or later (Debian: libpmix-dev)")
endif()

set(exports ${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
target_link_options(ripstop-job PRIVATE LINKER:--version-script=${exports})
set_target_properties(ripstop-job PROPERTIES VERSION 1.0.0 SOVERSION 1 LINK_DEPENDS ${exports}
                      LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)

include(CMakePackageConfigHelpers)
configure_file(ripstop-job.pc.in ripstop-job.pc @ONLY)
write_basic_package_version_file(ripstop-config-version.cmake COMPATIBILITY AnyNewerVersion)

install(TARGETS ripstop-job LIBRARY DESTINATION lib)
install(FILES ${PROJECT_SOURCE_DIR}/include/ripstop/job.h DESTINATION include/ripstop)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/ripstop-job.pc DESTINATION lib/pkgconfig)
install(FILES ripstop-config.cmake ${CMAKE_CURRENT_BINARY_DIR}/ripstop-config-version.cmake
        DESTINATION lib/cmake/ripstop)
