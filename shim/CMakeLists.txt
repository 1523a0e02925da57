set(generated "${PROJECT_BINARY_DIR}/shim")

add_custom_command(
  OUTPUT "${generated}/protocol/wire.h" "${generated}/protocol/error_names.h" "${generated}/protocol/trait_rows.inc"
  COMMAND Python3::Interpreter "${CMAKE_CURRENT_SOURCE_DIR}/protocol/generate.py"
          --include "${CULPRIT_CUDA_INCLUDE}" --table "${CMAKE_CURRENT_SOURCE_DIR}/api/functions.table"
          --output "${generated}/protocol"
  DEPENDS api/functions.table protocol/generate.py protocol/trace.proto)
add_custom_command(
  OUTPUT "${generated}/api/parameters.h"
         "${generated}/api/table.cc" "${generated}/api/wrappers.cc" "${generated}/api/exports.map"
  COMMAND Python3::Interpreter "${CMAKE_CURRENT_SOURCE_DIR}/api/generate.py"
          --include "${CULPRIT_CUPTI_INCLUDE}" --output "${generated}/api"
  DEPENDS api/generate.py api/functions.table api/other_toolkits.txt api/runtime_exports.txt api/without_row.txt)

add_library(culprit_protocol STATIC protocol/host.cc protocol/private_files.cc protocol/run.cc protocol/trace_folder.cc
  protocol/words.cc "${generated}/protocol/wire.h" "${generated}/protocol/error_names.h")
add_library(culprit_api STATIC api/newer.cc "${generated}/api/table.cc")
add_library(culprit_shim SHARED
  "${generated}/api/wrappers.cc"
  cupti/callbacks.cc cupti/client.cc cupti/driver_launches.cc cupti/gpu_times.cc cupti/hot_getters.cc cupti/library.cc
  cupti/lookup.cc cupti/search.cc cupti/subscriber.cc
  driver/assert_tap.cc driver/code_address.cc driver/driver.cc driver/fault_report.cc driver/progress_words.cc
  guards/spare_stack.cc
  intercept/bindings.cc intercept/dlsym.cc intercept/forward.cc intercept/nvtx.cc intercept/nvtx_extensions.cc
  loader/rebind.cc loader/resolve.cc
  pools/nvtx_memory.cc pools/pytorch.cc
  process/gpu_dump.cc process/lifecycle.cc
  progress/markers.cc progress/streams.cc progress/word_trial.cc progress/words.cc
  record/call_encoder.cc record/call_retainer.cc record/context_identity.cc record/cubin.cc record/device.cc
  record/device_code.cc record/failure_notes.cc record/fault_record.cc record/idle_graphs.cc record/kernel_arguments.cc
  record/kernels.cc record/loaded_code.cc record/marker_policy.cc record/memory_uses.cc record/pointer_flow.cc
  record/recorder.cc record/register_origins.cc record/source_watch.cc record/stream_identity.cc
  record/unread_arguments.cc record/wait_watch.cc
  retention/live_blocks.cc retention/retained_calls.cc retention/rotation.cc
  settings/settings.cc
  stacks/frame_rule.cc stacks/memo.cc stacks/modules.cc stacks/native.cc stacks/python.cc stacks/python_layout.cc
  tracer/announce.cc tracer/cuda_start.cc tracer/cupti_status.cc tracer/ranges.cc tracer/tracer.cc
  transport/folder.cc transport/lane.cc)

target_link_libraries(culprit_api PUBLIC culprit_protocol culprit_cuda_headers)
target_link_libraries(culprit_shim PRIVATE culprit_api Threads::Threads ${CMAKE_DL_LIBS})
set_target_properties(culprit_protocol culprit_api culprit_shim PROPERTIES
  POSITION_INDEPENDENT_CODE ON CXX_VISIBILITY_PRESET hidden VISIBILITY_INLINES_HIDDEN ON)
set_target_properties(culprit_shim PROPERTIES
  OUTPUT_NAME culprit LIBRARY_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/lib" LINK_DEPENDS "${generated}/api/exports.map")

get_filename_component(cupti_folder "${CULPRIT_CUPTI_LIBRARY}" DIRECTORY)
set_source_files_properties(cupti/search.cc PROPERTIES COMPILE_DEFINITIONS "CULPRIT_BUILD_CUPTI_FOLDER=\"${cupti_folder}\"")
target_compile_options(culprit_shim PRIVATE -msse4.2 -ftls-model=initial-exec -fno-plt)
# Clearing a call's arguments with `rep stos` takes longer to start than to do.
target_compile_options(culprit_shim PRIVATE $<$<CXX_COMPILER_ID:GNU>:-mstringop-strategy=libcall>)
# All that a launch passes through is compiled as one, so that it can be inlined.
if(CULPRIT_UNITY)
  set_source_files_properties(
    cupti/callbacks.cc progress/markers.cc progress/streams.cc progress/words.cc record/call_encoder.cc record/context_identity.cc
    record/kernel_arguments.cc record/kernels.cc record/marker_policy.cc record/recorder.cc record/stream_identity.cc
    retention/live_blocks.cc stacks/memo.cc stacks/native.cc stacks/python.cc
    PROPERTIES UNITY_GROUP launch)
  set_target_properties(culprit_shim PROPERTIES UNITY_BUILD ON UNITY_BUILD_MODE GROUP)
endif()
# Bound at load time: lazy binding would take the loader's lock in the middle of the program's calls.
target_link_options(culprit_shim PRIVATE
  -static-libstdc++ -static-libgcc "LINKER:--version-script=${generated}/api/exports.map"
  LINKER:-z,now LINKER:-z,nodelete LINKER:--as-needed)

install(TARGETS culprit_shim LIBRARY DESTINATION lib)
