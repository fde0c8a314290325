# Each NAME_test.c is one cmocka program, linked with every layer.

set(layers)
foreach(layer IN ITEMS job core engine channel link wire base)
  if(TARGET rs_${layer})
    list(APPEND layers rs_${layer})
  endif()
endforeach()

file(GLOB sources CONFIGURE_DEPENDS *_test.c)
foreach(source IN LISTS sources)
  cmake_path(GET source STEM program)
  string(REGEX REPLACE "_test$" "" name ${program})
  add_executable(unit_${name} ${source})
  target_link_libraries(unit_${name} PRIVATE ${layers} PkgConfig::CMOCKA)
  ripstop_add_test(unit ${name} unit_${name})
endforeach()
