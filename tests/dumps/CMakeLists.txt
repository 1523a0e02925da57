# Without nvcc, the tests that need this image skip.
if(CUDAToolkit_NVCC_EXECUTABLE)
  add_custom_command(
    OUTPUT kernels.cubin
    COMMAND "${CUDAToolkit_NVCC_EXECUTABLE}" -ccbin "${CMAKE_CXX_COMPILER}" -cubin -lineinfo -arch=sm_90
            "${CMAKE_CURRENT_SOURCE_DIR}/kernels.cu" -o kernels.cubin
    DEPENDS kernels.cu)
  add_custom_target(dump_kernels ALL DEPENDS kernels.cubin)
endif()
