find_package(benchmark REQUIRED)

add_executable(generate_trace generate_trace.cc)
target_link_libraries(generate_trace PRIVATE culprit_schemas culprit_protocol)

add_executable(shim_costs shim_costs.cc)
target_link_libraries(shim_costs PRIVATE standin_runtime culprit_cuda_headers benchmark::benchmark)

add_executable(shapes shapes.cc)
target_compile_options(shapes PRIVATE -g)
target_link_libraries(shapes PRIVATE standin_runtime standin_c10_cuda_KNOWN)

# compare.py builds its own, against the CUPTI of the machine that has the GPU.
add_library(idle_subscriber OBJECT idle_subscriber.cc)
target_link_libraries(idle_subscriber PRIVATE culprit_cuda_headers)
