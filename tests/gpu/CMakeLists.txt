# Only these tests prove the product. Without a GPU they skip, and say so.
get_filename_component(nvcc_folder "${CUDAToolkit_NVCC_EXECUTABLE}" DIRECTORY)
file(GLOB scripts CONFIGURE_DEPENDS RELATIVE "${CMAKE_CURRENT_SOURCE_DIR}" test_*.py)
foreach(script IN LISTS scripts)
  string(REGEX REPLACE "test_(.*)\\.py$" "gpu.\\1" name "${script}")
  add_test(NAME ${name} COMMAND Python3::Interpreter -m unittest -v "${script}"
           WORKING_DIRECTORY "${CMAKE_CURRENT_SOURCE_DIR}")
  set_tests_properties(${name} PROPERTIES LABELS gpu RESOURCE_LOCK gpu SKIP_REGULAR_EXPRESSION "there is no GPU"
                       ENVIRONMENT "CULPRIT=$<TARGET_FILE:culprit>;PRINT_RECORDS=$<TARGET_FILE:print_records>"
                       TIMEOUT 1200
                       ENVIRONMENT_MODIFICATION "PATH=path_list_prepend:${nvcc_folder}")
endforeach()
