# Without nvcc, the tests that need this image skip.
if(CUDAToolkit_NVCC_EXECUTABLE)
  add_cubin(kernels kernels.cu -lineinfo -arch=sm_90)
  add_custom_target(dump_kernels ALL DEPENDS ${cubins})
endif()
