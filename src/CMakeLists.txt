add_compile_options(-Wall -Wextra -Wconversion)

# One static library per layer, which links only the layers below it.
function(ripstop_layer name)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${name}/*.c)
  add_library(rs_${name} STATIC ${sources})
  target_include_directories(rs_${name} PUBLIC ${CMAKE_CURRENT_SOURCE_DIR} ${FABRIC_INCLUDE_DIRS})
  target_link_libraries(rs_${name} PUBLIC ${ARGN})
endfunction()

ripstop_layer(base Threads::Threads)

add_subdirectory(cli)
