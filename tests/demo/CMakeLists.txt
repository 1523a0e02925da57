# Linked to the shared runtime, whose calls can be seen even where there is no driver.
if(CUDAToolkit_NVCC_EXECUTABLE)
  get_filename_component(runtime_folder "${CUDA_cudart_LIBRARY}" DIRECTORY)
  add_custom_command(
    OUTPUT demo
    COMMAND "${CUDAToolkit_NVCC_EXECUTABLE}" -ccbin "${CMAKE_CXX_COMPILER}" -g -lineinfo -arch=all-major
            -Wno-deprecated-gpu-targets -cudart shared -L "${runtime_folder}" -Xlinker "-rpath=${runtime_folder}"
            "${CMAKE_CURRENT_SOURCE_DIR}/demo.cu" -o demo
    DEPENDS demo.cu)
  add_custom_target(demo_program ALL DEPENDS demo)
endif()
