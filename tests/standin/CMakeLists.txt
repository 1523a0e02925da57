set(major "${CUDAToolkit_VERSION_MAJOR}")

add_library(standin_driver SHARED gpu.cc driver_context.cc driver_kernels.cc driver_memory.cc driver_modules.cc
            driver_peers.cc driver_pool.cc driver_streams.cc undocumented.cc)
add_library(standin_runtime_code OBJECT runtime.cc)
add_library(standin_runtime SHARED $<TARGET_OBJECTS:standin_runtime_code>)
add_library(standin_runtime_static STATIC $<TARGET_OBJECTS:standin_runtime_code>)
add_library(standin_cupti SHARED cupti.cc cupti_activity.cc)
add_custom_target(standin DEPENDS standin_driver standin_runtime standin_runtime_static standin_cupti)

# Real device code, for each architecture that has programmatic launch. Without nvcc, the tests that load it skip.
if(CUDAToolkit_NVCC_EXECUTABLE)
  set(architectures 90)
  if(CUDAToolkit_VERSION VERSION_GREATER_EQUAL 12.8)
    list(APPEND architectures 100 120)
  endif()
  macro(add_cubin name source)
    add_custom_command(
      OUTPUT ${name}.cubin
      COMMAND "${CUDAToolkit_NVCC_EXECUTABLE}" -ccbin "${CMAKE_CXX_COMPILER}" -cubin ${ARGN}
              "${CMAKE_CURRENT_SOURCE_DIR}/${source}" -o ${name}.cubin
      DEPENDS ${source})
    list(APPEND cubins ${name}.cubin)
  endmacro()
  foreach(architecture IN LISTS architectures)
    add_cubin(sm_${architecture} kernels.cu -lineinfo -arch=sm_${architecture})
    add_cubin(asserts_${architecture} asserts.cu -arch=sm_${architecture})
  endforeach()
  add_cubin(asserts_debug asserts.cu -G -arch=sm_90)
  add_cubin(other_condition asserts.cu -DOTHER_CONDITION -arch=sm_90)
  add_cubin(other_file asserts.cu -DOTHER_FILE -arch=sm_90)
  add_cubin(launcher launcher.cu -arch=sm_90)
  add_custom_target(standin_cubins ALL DEPENDS ${cubins})
endif()

# Like the real ones: optimized, without line information or frame pointers, and bound lazily.
foreach(target standin_driver standin_runtime_code standin_runtime standin_runtime_static standin_cupti)
  target_compile_options(${target} PRIVATE -O1 -g0 -U_FORTIFY_SOURCE -fno-sanitize=all)
  target_link_options(${target} PRIVATE LINKER:-Bsymbolic LINKER:-z,lazy)
  target_link_libraries(${target} PUBLIC culprit_cuda_headers Threads::Threads ${CMAKE_DL_LIBS})
  set_target_properties(${target} PROPERTIES POSITION_INDEPENDENT_CODE ON
    LIBRARY_OUTPUT_DIRECTORY "${CMAKE_CURRENT_BINARY_DIR}/lib" ARCHIVE_OUTPUT_DIRECTORY "${CMAKE_CURRENT_BINARY_DIR}/lib")
  if(NOT target STREQUAL "standin_driver")
    target_link_libraries(${target} PUBLIC standin_driver)
  endif()
endforeach()
target_link_options(standin_driver PRIVATE LINKER:-z,nodelete)
set_target_properties(standin_driver PROPERTIES OUTPUT_NAME cuda SOVERSION 1)
set_target_properties(standin_runtime_static PROPERTIES OUTPUT_NAME cudart_static)

function(standin_versioned target name exports)
  file(GENERATE OUTPUT "${CMAKE_CURRENT_BINARY_DIR}/${name}.map"
       CONTENT "lib${name}.so.${major} { global: ${exports}; local: *; };\n")
  target_link_options(${target} PRIVATE "LINKER:--version-script=${CMAKE_CURRENT_BINARY_DIR}/${name}.map")
  set_target_properties(${target} PROPERTIES OUTPUT_NAME ${name} SOVERSION ${major})
endfunction()
standin_versioned(standin_runtime cudart "*cuda*")
standin_versioned(standin_cupti cupti "cupti*")

# PyTorch's allocator, as it is and as it was in version 1.
foreach(version KNOWN OLD)
  add_library(standin_c10_${version} SHARED c10.cc)
  add_library(standin_c10_cuda_${version} SHARED c10.cc)
  target_compile_definitions(standin_c10_${version} PUBLIC ${version})
  target_compile_options(standin_c10_${version} PUBLIC -g0 -fno-sanitize=all)
  target_link_libraries(standin_c10_${version} PUBLIC standin_runtime)
  target_compile_definitions(standin_c10_cuda_${version} PRIVATE ALLOCATOR)
  target_link_libraries(standin_c10_cuda_${version} PRIVATE standin_c10_${version})
  foreach(name c10 c10_cuda)
    set_target_properties(standin_${name}_${version} PROPERTIES OUTPUT_NAME ${name} CXX_VISIBILITY_PRESET default
      LIBRARY_OUTPUT_DIRECTORY "${CMAKE_CURRENT_BINARY_DIR}/lib/${version}/site-packages/torch/lib")
  endforeach()
endforeach()
