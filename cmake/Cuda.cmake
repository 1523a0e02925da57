# Finds the CUDA headers and CUPTI. Nothing that is installed links to CUDA.
find_package(CUDAToolkit 12.4 REQUIRED)

set(cuda_roots "${CUDAToolkit_TARGET_DIR}" "${CUDAToolkit_LIBRARY_ROOT}" "${CUDAToolkit_BIN_DIR}/..")
find_path(CULPRIT_CUDA_INCLUDE driver_types.h HINTS ${CUDAToolkit_INCLUDE_DIRS} REQUIRED)
find_path(CULPRIT_CUPTI_INCLUDE cupti_callbacks.h HINTS ${CUDAToolkit_INCLUDE_DIRS} ${cuda_roots}
          PATH_SUFFIXES include extras/CUPTI/include REQUIRED)
find_library(CULPRIT_CUPTI_LIBRARY cupti HINTS "${CUDAToolkit_LIBRARY_DIR}" ${cuda_roots}
             PATH_SUFFIXES lib lib64 extras/CUPTI/lib64 REQUIRED)

add_library(culprit_cuda_headers INTERFACE)
target_include_directories(culprit_cuda_headers SYSTEM INTERFACE "${CULPRIT_CUDA_INCLUDE}" "${CULPRIT_CUPTI_INCLUDE}")
