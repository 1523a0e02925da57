# Unit tests of the shim's parts. They need neither the collector nor the stand-ins.
file(GLOB sources CONFIGURE_DEPENDS *_test.cc)
add_executable(shim_tests ${sources} ../../shim/driver/code_address.cc ../../shim/record/cubin.cc
               ../../shim/record/device_code.cc ../../shim/record/memory_uses.cc
               ../../shim/record/kernel_arguments.cc ../../shim/record/pointer_flow.cc
               ../../shim/record/register_origins.cc ../../shim/record/unread_arguments.cc
               ../../shim/stacks/frame_rule.cc)
target_link_libraries(shim_tests PRIVATE culprit_api GTest::gtest_main Threads::Threads)
target_compile_options(shim_tests PRIVATE -O0)
add_test(NAME shim COMMAND shim_tests --gtest_brief=1 WORKING_DIRECTORY "${CMAKE_CURRENT_BINARY_DIR}")
add_test(NAME shim.table COMMAND Python3::Interpreter -B -m unittest -v shim/test_table.py
         WORKING_DIRECTORY "${PROJECT_SOURCE_DIR}/tests")
set_tests_properties(shim.table PROPERTIES ENVIRONMENT "CULPRIT_BUILD=${PROJECT_BINARY_DIR}")

# Without nvcc, the tests that need these images skip.
if(CUDAToolkit_NVCC_EXECUTABLE)
  foreach(architecture 90 100 120)
    add_cubin(dependents_${architecture} dependents.ptx -arch=sm_${architecture})
  endforeach()
  foreach(architecture 75 80 90 100 120)
    add_cubin(flows_${architecture} flows.cu -arch=sm_${architecture})
    add_cubin(unread_${architecture} unread_arguments.cu -arch=sm_${architecture})
  endforeach()
  foreach(architecture 80 90 100 120)
    add_cubin(handed_debug_${architecture} handed.cu -G -arch=sm_${architecture})
    add_cubin(handed_relocatable_${architecture} handed.cu -rdc=true -dlink -arch=sm_${architecture})
  endforeach()
  add_cubin(unread_debug_90 unread_arguments.cu -G -arch=sm_90)
  add_cubin(callers_debug_90 ../gpu/programs/callee.cu -std=c++17 -G -arch=sm_90)
  add_cubin(callers_relocatable_90 ../gpu/programs/callee.cu -std=c++17 -rdc=true -arch=sm_90)
  target_sources(shim_tests PRIVATE ${cubins})
endif()
