pkg_check_modules(JANSSON REQUIRED IMPORTED_TARGET GLOBAL jansson>=2.11)

# A library, so that tests can draw surveys that no test cluster could stage.
file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.c)
list(FILTER sources EXCLUDE REGEX "/main\\.c$")
add_library(rs_tools STATIC ${sources} ../cli.c ../environment.c ../libraries.c ../mpi.c ../paths.c
                            ../setting_options.c)
target_link_libraries(rs_tools PUBLIC rs_job PkgConfig::FABRIC PkgConfig::JANSSON)
target_compile_definitions(rs_tools PRIVATE RS_CLI_VERSION="${PROJECT_VERSION}")

add_executable(ripstop-tools main.c)
target_link_libraries(ripstop-tools PRIVATE rs_tools)
set_target_properties(ripstop-tools PROPERTIES
                      RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/libexec)
install(TARGETS ripstop-tools RUNTIME DESTINATION libexec)
