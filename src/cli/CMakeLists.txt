file(GLOB sources CONFIGURE_DEPENDS *.c run/*.c keygen/*.c)
add_executable(ripstop ${sources})
target_link_libraries(ripstop PRIVATE rs_base)
target_compile_definitions(ripstop PRIVATE RS_CLI_VERSION="${PROJECT_VERSION}")
# Laid out like an installation, because the command finds the provider relative to itself.
set_target_properties(ripstop PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
install(TARGETS ripstop RUNTIME DESTINATION bin)

add_subdirectory(tools)
