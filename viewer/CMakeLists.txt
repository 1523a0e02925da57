culprit_static_library(culprit_utf8proc utf8proc)

file(GLOB sources CONFIGURE_DEPENDS */*.cc render/*/*.cc)
add_library(culprit_viewer STATIC ${sources})
culprit_unite_folders(culprit_viewer)
target_link_libraries(culprit_viewer PUBLIC culprit_collector PRIVATE culprit_utf8proc)
include(render/html/page.cmake)

add_executable(culprit main.cc)
target_link_libraries(culprit PRIVATE culprit_viewer)
target_link_options(culprit PRIVATE -static-libstdc++ -static-libgcc)
set_target_properties(culprit PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/bin")
add_dependencies(culprit culprit_shim)
install(TARGETS culprit RUNTIME DESTINATION bin)

# The command writes its own manual page and completion scripts.
function(culprit_install_output path)
  set(file "${PROJECT_BINARY_DIR}/${path}")
  get_filename_component(folder "${path}" DIRECTORY)
  file(MAKE_DIRECTORY "${PROJECT_BINARY_DIR}/${folder}")
  add_custom_command(TARGET culprit POST_BUILD COMMAND culprit ${ARGN} > "${file}" BYPRODUCTS "${file}")
  install(FILES "${file}" DESTINATION "${folder}")
endfunction()
culprit_install_output(share/man/man1/culprit.1 manual)
culprit_install_output(share/bash-completion/completions/culprit completion bash)
culprit_install_output(share/zsh/site-functions/_culprit completion zsh)
culprit_install_output(share/fish/vendor_completions.d/culprit.fish completion fish)

include(CMakePackageConfigHelpers)
write_basic_package_version_file(culprit-config-version.cmake COMPATIBILITY SameMajorVersion ARCH_INDEPENDENT)
install(FILES "${PROJECT_SOURCE_DIR}/cmake/culprit-config.cmake" "${CMAKE_CURRENT_BINARY_DIR}/culprit-config-version.cmake"
        DESTINATION lib/cmake/culprit)
