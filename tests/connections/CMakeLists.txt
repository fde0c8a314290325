# Endpoints that are named by socket address. These tests belong to the api suite.
if(TARGET ripstop-fi)
  file(GLOB sources CONFIGURE_DEPENDS *.c)
  add_executable(connection-suite ${sources})
  target_link_libraries(connection-suite PRIVATE test_support)
  set_target_properties(connection-suite PROPERTIES
                        RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})

  foreach(link shm tcp)
    ripstop_add_test(api connections-${link} ${CMAKE_CURRENT_SOURCE_DIR}/run ${PROJECT_BINARY_DIR}
                     ${link})
  endforeach()

  # Most of the others speak plain TCP to an endpoint.
  if(USRSCTP_FOUND)
    ripstop_add_test(sctp connections ${CMAKE_CURRENT_SOURCE_DIR}/run ${PROJECT_BINARY_DIR} sctp
                     "first_link.*" "sharing.*")
  endif()

  foreach(program client server)
    add_executable(example-${program} ${PROJECT_SOURCE_DIR}/examples/${program}.c)
    target_link_libraries(example-${program} PRIVATE PkgConfig::FABRIC)
    set_target_properties(example-${program} PROPERTIES
                          RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
  endforeach()
  ripstop_add_python_tests(programs programs_test.py)
endif()
