# How all C in the project is compiled.

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()

set(CMAKE_C_STANDARD 11)
set(CMAKE_C_STANDARD_REQUIRED ON)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_C_VISIBILITY_PRESET hidden)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
add_compile_definitions(_GNU_SOURCE)

# Symbols cost nothing at run time, and a hung job is debugged in the build that it runs on.
string(REPLACE "-O3" "-O2 -g" CMAKE_C_FLAGS_RELEASE "${CMAKE_C_FLAGS_RELEASE}")

add_compile_options(-Wall -Wextra)
if(RIPSTOP_WERROR)
  add_compile_options(-Werror)
  # With link-time optimisation these are found by the link, where -Wall means nothing.
  add_link_options("$<$<C_COMPILER_ID:GNU>:-Werror;-Warray-bounds;-Wmaybe-uninitialized>"
                   "$<$<C_COMPILER_ID:GNU>:-Wformat-overflow;-Wformat-truncation>"
                   "$<$<C_COMPILER_ID:GNU>:-Wstringop-truncation;-Wrestrict;-Wnonnull>")
endif()

if(RIPSTOP_SANITIZE)
  add_compile_options(-fsanitize=${RIPSTOP_SANITIZE} -fno-sanitize-recover=all
                      -fno-omit-frame-pointer)
  add_link_options(-fsanitize=${RIPSTOP_SANITIZE})
endif()

if(RIPSTOP_LTO)
  include(CheckIPOSupported)
  check_ipo_supported(RESULT CMAKE_INTERPROCEDURAL_OPTIMIZATION_RELEASE LANGUAGES C)
endif()
