# Programs that are laid out like an installation because each finds the provider relative to itself.
add_compile_definitions(RS_CLI_VERSION="${PROJECT_VERSION}")

file(GLOB sources CONFIGURE_DEPENDS common/*.c)
add_library(rs_cli STATIC ${sources})
target_link_libraries(rs_cli PUBLIC rs_base)

file(GLOB sources CONFIGURE_DEPENDS main.c run/*.c keygen/*.c)
add_executable(ripstop ${sources})
target_link_libraries(ripstop PRIVATE rs_cli)
set_target_properties(ripstop PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
install(TARGETS ripstop RUNTIME DESTINATION bin)

# The subcommands that use libfabric. A library, so that tests can draw surveys that no test cluster
# could stage.
pkg_check_modules(JANSSON REQUIRED IMPORTED_TARGET GLOBAL jansson>=2.11)
file(GLOB_RECURSE sources CONFIGURE_DEPENDS tools/*.c bench/*.c check/*.c info/*.c status/*.c)
list(FILTER sources EXCLUDE REGEX "/main\\.c$")
add_library(rs_tools STATIC ${sources})
target_link_libraries(rs_tools PUBLIC rs_cli rs_job rs_openmpi PkgConfig::FABRIC PkgConfig::JANSSON)

add_executable(ripstop-tools tools/main.c)
target_link_libraries(ripstop-tools PRIVATE rs_tools)
set_target_properties(ripstop-tools PROPERTIES
                      RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/libexec)
install(TARGETS ripstop-tools RUNTIME DESTINATION libexec)

# `launch` uses the core itself, and its agent and gate must start fast.
file(GLOB sources CONFIGURE_DEPENDS launch/main.c launch/common/*.c launch/hub/*.c launch/far/*.c)
add_executable(ripstop-launch ${sources} launch/gate/owner.c)
target_link_libraries(ripstop-launch PRIVATE rs_cli rs_core)
add_executable(ripstop-agent launch/agent/agent.c launch/common/spool.c)
target_link_libraries(ripstop-agent PRIVATE rs_cli)
set_target_properties(ripstop-launch ripstop-agent PROPERTIES
                      RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/libexec)
install(TARGETS ripstop-launch ripstop-agent RUNTIME DESTINATION libexec)

add_library(ripstop-gate MODULE launch/gate/gate.c launch/gate/owner.c)
target_include_directories(ripstop-gate PRIVATE ..)
target_compile_options(ripstop-gate PRIVATE -fno-sanitize=all)
target_link_options(ripstop-gate PRIVATE -fno-sanitize=all LINKER:--as-needed)
target_link_libraries(ripstop-gate PRIVATE ${CMAKE_DL_LIBS})
set_target_properties(ripstop-gate PROPERTIES
                      LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib/ripstop)
install(TARGETS ripstop-gate DESTINATION lib/ripstop)
