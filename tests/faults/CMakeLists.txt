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
  ripstop_schedule(ten_thousand_.*_in_turn PROCESSORS 3 COST 15)
  # A crowd keeps its neighbours off the cores for seconds, which they report as trouble.
  ripstop_schedule("crowds.(eighty_ranks|a_hundred_ephemeral)" ${RIPSTOP_ALONE})
endif()
