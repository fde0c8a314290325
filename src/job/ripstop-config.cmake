# find_package(ripstop) gives the target ripstop::job, which brings libfabric with it.

include(CMakeFindDependencyMacro)
find_dependency(PkgConfig)
pkg_check_modules(RIPSTOP_FABRIC QUIET IMPORTED_TARGET libfabric)

if(NOT RIPSTOP_FABRIC_FOUND)
  set(ripstop_FOUND FALSE)
  set(ripstop_NOT_FOUND_MESSAGE "pkg-config does not find libfabric (Debian: libfabric-dev)")
elseif(NOT TARGET ripstop::job)
  get_filename_component(_ripstop_prefix "${CMAKE_CURRENT_LIST_DIR}/../../.." ABSOLUTE)
  add_library(ripstop::job SHARED IMPORTED)
  set_target_properties(ripstop::job PROPERTIES
    IMPORTED_LOCATION "${_ripstop_prefix}/lib/libripstop-job.so.1"
    IMPORTED_SONAME libripstop-job.so.1
    INTERFACE_INCLUDE_DIRECTORIES "${_ripstop_prefix}/include"
    INTERFACE_LINK_LIBRARIES PkgConfig::RIPSTOP_FABRIC)
  unset(_ripstop_prefix)
endif()
