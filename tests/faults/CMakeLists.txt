# Each TEST in these sources is a ctest test, which gets a private cluster of its own.
if(TARGET ripstop-fi)
  file(GLOB sources CONFIGURE_DEPENDS *.c)
  add_executable(fault-suite ${sources})
  target_link_libraries(fault-suite PRIVATE test_support)
  set_target_properties(fault-suite PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${sources})

  foreach(source IN LISTS sources)
    cmake_path(GET source STEM topic)
    file(STRINGS ${source} definitions REGEX "^TEST\\(")
    foreach(definition IN LISTS definitions)
      string(REGEX REPLACE "^TEST\\((.*)\\)$" "${topic}.\\1" name ${definition})
      ripstop_add_test(faults ${name} ${CMAKE_CURRENT_SOURCE_DIR}/run ${PROJECT_BINARY_DIR} ${name})
    endforeach()
  endforeach()
  # Each of their many steps waits for a time slice, so busy neighbours slow them tenfold.
  set_tests_properties(faults.memory.ten_thousand_local_clients_in_turn
                       faults.memory.ten_thousand_remote_clients_in_turn PROPERTIES PROCESSORS 3)
  # A crowd keeps its neighbours off the cores for seconds, which they report as trouble.
  set_tests_properties(faults.crowds.eighty_ranks_have_sixty_four_descriptors_each
                       faults.crowds.a_hundred_ephemeral_ports_are_enough PROPERTIES RUN_SERIAL ON)
endif()
