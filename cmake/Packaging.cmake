# The targets `tarball`, `deb` and `wheel`, which put their packages into the build's `packages` folder.
set(packages "${PROJECT_BINARY_DIR}/packages")

# The packages run on the glibc that they were compiled for, and on any later one.
execute_process(COMMAND "${CMAKE_CXX_COMPILER}" -x c++ -E -dM -include features.h /dev/null OUTPUT_VARIABLE macros)
string(REGEX MATCH "__GLIBC_MINOR__ ([0-9]+)" macros "${macros}")
set(glibc_minor "${CMAKE_MATCH_1}")
target_sources(culprit PRIVATE cmake/packaging/stat.cc)

# conda-forge's compiler adds its own library folder to whatever it links.
if(CULPRIT_TOOLCHAIN)
  foreach(file bin/culprit lib/libculprit.so)
    install(CODE "file(RPATH_REMOVE FILE \"\$ENV{DESTDIR}\${CMAKE_INSTALL_PREFIX}/${file}\")")
  endforeach()
endif()

install(FILES LICENSE README.md DESTINATION share/doc/culprit OPTIONAL)
install(DIRECTORY docs DESTINATION share/doc/culprit OPTIONAL)

# The terms of what is linked in, as docs/notices.md lists it, from the Debian packages that it came from.
set(licences share/doc/culprit/licences)
foreach(package libprotobuf-dev libprotozero-dev libdw-dev libzstd-dev zlib1g-dev liblzma-dev libbz2-dev libspdlog-dev
                libfmt-dev libcli11-dev nlohmann-json3-dev libtomlplusplus-dev libutf8proc-dev libiberty-dev g++)
  install(FILES /usr/share/doc/${package}/copyright DESTINATION ${licences} RENAME ${package} OPTIONAL)
endforeach()
foreach(terms GPL-2 GPL-3 LGPL-3)
  install(FILES /usr/share/common-licenses/${terms} DESTINATION ${licences} OPTIONAL)
endforeach()

set(summary "Tells CUDA programmers which call is to blame")
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "${summary}")
set(CPACK_PACKAGE_DESCRIPTION "Traces a program's CUDA calls and names the line behind a device fault, a hidden
synchronization, a leak or a hang, from one run and without a rebuild.")
set(CPACK_PACKAGE_CONTACT "The culprit project" CACHE STRING "The maintainer that the .deb names")
set(CPACK_PACKAGE_DIRECTORY "${packages}")
set(CPACK_PACKAGE_FILE_NAME "culprit-${PROJECT_VERSION}-linux-x86_64")
set(CPACK_STRIP_FILES ON)
set(CPACK_GENERATOR TGZ DEB)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_ARCHITECTURE amd64)
set(CPACK_DEBIAN_PACKAGE_DEPENDS "libc6 (>= 2.${glibc_minor})")
set(CPACK_VERBATIM_VARIABLES ON)
include(CPack)

add_custom_target(tarball COMMAND "${CMAKE_CPACK_COMMAND}" -G TGZ DEPENDS culprit)
add_custom_target(deb COMMAND "${CMAKE_CPACK_COMMAND}" -G DEB DEPENDS culprit)
add_custom_target(wheel
  COMMAND "${CMAKE_COMMAND}" -E rm -rf wheel-tree
  COMMAND "${CMAKE_COMMAND}" --install . --strip --prefix wheel-tree
  COMMAND Python3::Interpreter "${PROJECT_SOURCE_DIR}/cmake/packaging/wheel.py" wheel-tree "${packages}"
          --version ${PROJECT_VERSION} --summary "${summary}" --platform manylinux_2_${glibc_minor}_x86_64
  DEPENDS culprit VERBATIM)
