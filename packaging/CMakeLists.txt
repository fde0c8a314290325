install(FILES ripstop.bash DESTINATION share/bash-completion/completions RENAME ripstop)

find_program(LOWDOWN lowdown)
if(NOT LOWDOWN)
  message(STATUS "The man pages are off: lowdown was not found (Debian: lowdown)")
  return()
endif()

# A man page is its own opening, followed by pages of docs/.
function(ripstop_man_page name section)
  set(page ${PROJECT_BINARY_DIR}/share/man/man${section}/${name}.${section})
  list(TRANSFORM ARGN REPLACE ".+" "${PROJECT_SOURCE_DIR}/docs/\\0.md" OUTPUT_VARIABLE docs)
  set(opening ${CMAKE_CURRENT_SOURCE_DIR}/man/${name}.md)
  add_custom_command(OUTPUT ${page} DEPENDS make-man man.awk ${opening} ${docs} VERBATIM
    COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/make-man ${LOWDOWN} ${PROJECT_VERSION} ${page}
            ${opening} ${docs})
  add_custom_target(man-${name} ALL DEPENDS ${page})
  add_dependencies(product man-${name})
  install(FILES ${page} DESTINATION share/man/man${section})
endfunction()

ripstop_man_page(ripstop 1 launch run settings tools install)
ripstop_man_page(fi_ripstop 7 libfabric settings security)
ripstop_man_page(ripstop-job 3 job)
