culprit_static_library(culprit_utf8proc utf8proc)

file(GLOB sources CONFIGURE_DEPENDS */*.cc)
add_library(culprit_viewer STATIC ${sources})
target_link_libraries(culprit_viewer PUBLIC culprit_collector PRIVATE culprit_utf8proc)

add_executable(culprit main.cc)
target_link_libraries(culprit PRIVATE culprit_viewer)
target_link_options(culprit PRIVATE -static-libstdc++ -static-libgcc)
set_target_properties(culprit PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/bin")
add_dependencies(culprit culprit_shim)
install(TARGETS culprit RUNTIME DESTINATION bin)
