# Tests of the fault suite that know no kind of link are reused.
if(TARGET ripstop-fi AND USRSCTP_FOUND)
  set(reused cluster member suite workload rails failure)
  list(TRANSFORM reused REPLACE .+ ../faults/\\0.c)
  add_executable(sctp-suite associations.c ${reused})
  target_link_libraries(sctp-suite PRIVATE test_support)
  set_target_properties(sctp-suite PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})

  set(run ${CMAKE_CURRENT_SOURCE_DIR}/run ${PROJECT_BINARY_DIR} user)
  foreach(style one-to-many one-to-one)
    ripstop_add_test(sctp ${style}.api ${run} ${style} api)
    foreach(name
        associations.aborted_associations_are_resumed
        associations.one_packet_in_twenty_is_lost
        associations.every_host_has_the_same_docker0
        associations.the_styles_talk_to_each_other_over_ipv6_with_tiny_buffers
        associations.the_librarys_thread_is_there_only_while_it_is_needed
        rails.the_first_is_left_when_silent_and_taken_back_when_healed
        failure.a_killed_remote_peer_is_reported)
      ripstop_add_test(sctp ${style}.${name} ${run} ${style} own ${name})
    endforeach()
  endforeach()
  foreach(name
      associations.a_call_that_is_answered_late_gets_through
      associations.sctp_stands_in_while_tcp_is_blocked
      associations.a_job_key_encrypts_the_streams
      associations.a_stopped_peer_does_not_hold_up_another
      associations.one_socket_serves_two_hundred_peers
      associations.peers_on_different_stacks_are_told_what_each_offers)
    ripstop_add_test(sctp one-to-many.${name} ${run} one-to-many own ${name})
  endforeach()
  ripstop_add_python_tests(sctp sctp_test.py)

  # An emulator is one thread, which polling neighbours would leave a fraction of a core. So these
  # start early, and each takes most of the places of a core. One boot for both would use one core.
  foreach(style one-to-many one-to-one)
    ripstop_add_test(sctp ${style}.kernel ${CMAKE_CURRENT_SOURCE_DIR}/on-kernel
                     ${PROJECT_BINARY_DIR} ${style})
    set_tests_properties(sctp.${style}.kernel PROPERTIES COST 100 PROCESSORS 3 TIMEOUT 960)
  endforeach()
  ripstop_schedule([.]api$ COST 20)
elseif(TARGET ripstop-fi)
  ripstop_add_test(sctp all sh -c "echo 'skipped: usrsctp was not found' && exit 77")
endif()
