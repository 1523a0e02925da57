# Third-party libraries are linked statically, so that the installed tree needs only libc.
find_package(Threads REQUIRED)
find_package(Python3 3.9 REQUIRED COMPONENTS Interpreter)
find_program(CULPRIT_PROTOC protoc REQUIRED)

function(culprit_static_library target)
  add_library(${target} INTERFACE)
  foreach(name IN LISTS ARGN)
    find_library(CULPRIT_LIB_${name} lib${name}.a REQUIRED)
    target_link_libraries(${target} INTERFACE "${CULPRIT_LIB_${name}}")
  endforeach()
endfunction()

culprit_static_library(culprit_protobuf protobuf z)
culprit_static_library(culprit_elfutils dw elf z lzma bz2 zstd)
culprit_static_library(culprit_zstd zstd)
culprit_static_library(culprit_demangler iberty)

foreach(header protozero/varint.hpp spdlog/spdlog.h fmt/core.h CLI/CLI.hpp nlohmann/json.hpp)
  string(MAKE_C_IDENTIFIER "${header}" name)
  find_path(CULPRIT_HEADER_${name} "${header}" REQUIRED)
endforeach()

# Adds the C++ for a .proto file, given by its path from the project's root, to a target.
function(culprit_add_schema target schema)
  string(REGEX REPLACE "\\.proto$" "" stem "${PROJECT_BINARY_DIR}/${schema}")
  add_custom_command(
    OUTPUT "${stem}.pb.cc" "${stem}.pb.h"
    COMMAND "${CULPRIT_PROTOC}" -I "${PROJECT_SOURCE_DIR}" --cpp_out "${PROJECT_BINARY_DIR}" "${PROJECT_SOURCE_DIR}/${schema}"
    DEPENDS "${PROJECT_SOURCE_DIR}/${schema}" "${PROJECT_SOURCE_DIR}/shim/protocol/trace.proto")
  set_source_files_properties("${stem}.pb.cc" PROPERTIES COMPILE_OPTIONS -w)
  target_sources(${target} PRIVATE "${stem}.pb.cc" "${stem}.pb.h")
endfunction()
