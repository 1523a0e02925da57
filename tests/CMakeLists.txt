# Adding a test is adding a file: unit/*_test.cc, cli/test_*.py or process/test_*.py.
find_package(GTest REQUIRED)

# Has nvcc build NAME.cubin with the further arguments as flags, and appends it to `cubins`.
macro(add_cubin name source)
  add_custom_command(
    OUTPUT ${name}.cubin
    COMMAND "${CUDAToolkit_NVCC_EXECUTABLE}" -ccbin "${CMAKE_CXX_COMPILER}" -cubin ${ARGN}
            "${CMAKE_CURRENT_SOURCE_DIR}/${source}" -o ${name}.cubin
    DEPENDS ${source})
  list(APPEND cubins ${name}.cubin)
endmacro()

foreach(folder demo dumps shim standin process traces gpu benchmarks fuzz)
  if(EXISTS "${CMAKE_CURRENT_SOURCE_DIR}/${folder}/CMakeLists.txt")
    add_subdirectory(${folder})
  endif()
endforeach()

add_executable(print_records support/print_records.cc)
target_link_libraries(print_records PRIVATE culprit_collector)

file(GLOB unit_sources CONFIGURE_DEPENDS unit/*_test.cc)
add_executable(unit_tests ${unit_sources} ../shim/transport/folder.cc ../shim/transport/lane.cc)
find_library(CULPRIT_RAPIDCHECK rapidcheck REQUIRED)
target_link_libraries(unit_tests PRIVATE culprit_viewer GTest::gtest_main "${CULPRIT_RAPIDCHECK}")
target_compile_definitions(unit_tests PRIVATE CULPRIT_SOURCE_DIR="${PROJECT_SOURCE_DIR}"
                                              CULPRIT_BUILD_DIR="${PROJECT_BINARY_DIR}")
# Optimizing the tests' own code would take longer than it could save.
target_compile_options(unit_tests PRIVATE -O0)
target_compile_options(print_records PRIVATE -O0)
add_test(NAME unit COMMAND unit_tests --gtest_brief=1)
set_tests_properties(unit PROPERTIES ENVIRONMENT "RC_PARAMS=seed=1")

file(GLOB scripts CONFIGURE_DEPENDS RELATIVE "${CMAKE_CURRENT_SOURCE_DIR}" cli/test_*.py process/test_*.py)
foreach(script IN LISTS scripts)
  string(REGEX REPLACE "/test_(.*)\\.py$" ".\\1" name "${script}")
  add_test(NAME ${name} COMMAND Python3::Interpreter -m unittest -v "${script}"
           WORKING_DIRECTORY "${CMAKE_CURRENT_SOURCE_DIR}")
  set_tests_properties(${name} PROPERTIES ENVIRONMENT "CULPRIT_BUILD=${PROJECT_BINARY_DIR}" TIMEOUT 600)
endforeach()

# What support/paths.py needs to know about this build.
file(GENERATE OUTPUT "${CMAKE_CURRENT_BINARY_DIR}/paths.json" CONTENT "{
  \"culprit\": \"$<TARGET_FILE:culprit>\",
  \"shim\": \"$<TARGET_FILE:culprit_shim>\",
  \"compiler\": \"${CMAKE_CXX_COMPILER}\",
  \"protoc\": \"${CULPRIT_PROTOC}\",
  \"cuda_include\": \"${CULPRIT_CUDA_INCLUDE}\",
  \"cupti_include\": \"${CULPRIT_CUPTI_INCLUDE}\",
  \"real_runtime\": \"${CUDA_cudart_LIBRARY}\",
  \"cuda_major\": \"${CUDAToolkit_VERSION_MAJOR}\"
}
")
