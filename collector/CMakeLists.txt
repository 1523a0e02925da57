add_library(culprit_schemas STATIC)
culprit_add_schema(culprit_schemas shim/protocol/trace.proto)
culprit_add_schema(culprit_schemas collector/report/health.proto)
culprit_add_schema(culprit_schemas collector/report/facts.proto)
culprit_add_schema(culprit_schemas collector/ingest/notes.proto)
target_link_libraries(culprit_schemas PUBLIC culprit_protobuf Threads::Threads)

file(GLOB sources CONFIGURE_DEPENDS */*.cc)
add_library(culprit_collector STATIC ${sources})
culprit_unite_folders(culprit_collector)
# It compiles fmt for everyone, which it cannot once another file has included fmt's header.
set_source_files_properties(report/text.cc PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
target_compile_definitions(culprit_collector PUBLIC CULPRIT_VERSION="${PROJECT_VERSION}")
target_link_libraries(culprit_collector PUBLIC culprit_schemas culprit_protocol culprit_elfutils culprit_zstd
                      culprit_demangler ${CMAKE_DL_LIBS})
