#include "collector/symbols/libraries.h"

#include <algorithm>
#include <cstdlib>
#include <string>

#include "collector/report/text.h"
#include "collector/symbols/patterns.h"

namespace culprit::libraries {
namespace {

bool InPythonPackages(std::string_view path) {
  return Matches(path, {"*/site-packages/*", "*/dist-packages/*", "*/lib/python3*/*", "*/lib64/python3*/*"});
}

bool IsOtherFramework(std::string_view package) {
  return Matches(package, {"cupy*", "jax", "jaxlib", "numba*", "pycuda", "tensorflow"});
}

bool IsFramework(std::string_view package) {
  return Matches(package, {"torch", "triton", "cuda"}) || IsOtherFramework(package);
}

bool InToolkit(std::string_view path) {
  return Matches(path,
                 {"/usr/local/cuda*", "/usr/local/nvidia/*", "/opt/cuda/*", "/opt/nvidia/*", "*/targets/*-linux/*"});
}

// By name, since clusters keep these anywhere, and UCX is built with -g by default.
bool BelongsToMpi(std::string_view module) {
  return Matches(BaseName(module),
                 {"libmpi.so*", "libmpi_mpifh.so*", "libmpi_usempi*", "libmpifort.so*", "libopen-pal.so*", "libmca_*",
                  "mca_*_*.so", "libuc[cmpst].so*", "libuc[ct]_*", "libfabric.so*"});
}

// By name, since a build often holds its own copy of Kokkos.
bool IsKokkosSource(std::string_view file) {
  return Matches(BaseName(file), {"Kokkos_*.[ch]pp", "KokkosExp_*.hpp"}) ||
         Matches(file, {"*/desul/atomics/*", "*/desul/src/*", "*/experimental/__p[0-9]*_bits/*"});
}

// PyTorch Geometric writes parts of each layer into a temporary file, whose name ends in 8 random characters. Its
// version 2.5 keeps them in a cache.
bool IsGeometricsFile(std::string_view file) {
  return Matches(BaseName(file), {"*_[A-Z]*_propagate_????????.py", "*_[A-Z]*_edge_updater_????????.py",
                                  "torch_geometric.nn.sequential_*.py"}) ||
         Matches(file, {"*/.cache/pyg/*"});
}

bool IsKokkosFunction(std::string_view bare_name) { return Matches(bare_name, {"Kokkos::*", "desul::*"}); }

}  // namespace

// Inductor names a generated file "c" and 51 characters of its hash, in a folder named after the next two.
bool IsInductorsFile(std::string_view path) {
  constexpr size_t kHashLength = 52;
  const size_t slash = path.rfind('/');
  const std::string_view name = path.substr(slash + 1);
  return slash != std::string_view::npos && name.find('.') == kHashLength && name.starts_with('c') &&
         path.substr(0, slash).ends_with(Format("/{}", name.substr(1, 2)));
}

bool IsClaimed(const std::string& path, OwnPatterns patterns) {
  return std::ranges::any_of(
      patterns, [&](const std::string& pattern) { return Matches(path, {("*" + pattern + "*").c_str()}); });
}

// UCX puts a function of its own in front of each that allocates or frees, whoever calls it.
bool IsCudaItself(std::string_view module) {
  return Matches(BaseName(module), {"libcuda.so*", "libcudart*", "libcupti*", "libculprit*", "libucm_cuda.so*"});
}

bool IsSystem(std::string_view module) {
  return Matches(module, {"/usr/lib/*", "/usr/lib64/*", "/lib/*", "/lib64/*", "/usr/bin/*", "/bin/*", "linux-vdso*"});
}

bool IsInterpreter(std::string_view module) {
  return Matches(BaseName(module), {"python", "python[23]", "python[23].*", "libpython[23]*"});
}

bool IsInstalled(std::string_view module) {
  return IsSystem(module) || InToolkit(module) || InPythonPackages(module) || IsInterpreter(module) ||
         BelongsToMpi(module) || IsInductorsFile(module) ||
         Matches(BaseName(module), {"libcublas*",   "libcudnn*",    "libcufft*", "libcurand*", "libcusolver*",
                                    "libcusparse*", "libcutensor*", "libnccl*",  "libnpp*",    "libnvjpeg*",
                                    "libnvinfer*",  "libnvshmem*",  "libtorch*", "libc10*",    "libstdc++*",
                                    "libgomp*",     "libomp*",      "libffi*",   "libc.so*",   "libboost_python*"}) ||
         Matches(module, {"*/.triton/*", "*/torchinductor_*/*", "*/__triton_launcher*", "*/cuda_utils.*so"});
}

bool IsTensorPool(std::string_view module) { return Matches(BaseName(module), {"libc10_cuda*"}); }

bool IsThinBinding(std::string_view module) {
  return Matches(module,
                 {"*/cupy_backends/cuda/api/*", "*/cuda/bindings/*", "*/_ctypes.*", "*/libffi*", "*/_cffi_backend*"});
}

std::string_view LibraryFolderOf(std::string_view file) {
  constexpr std::string_view kLib = "/lib/";
  if (!Matches(file, {"*/lib/python3*/site-packages/*"})) return {};
  return file.substr(0, file.rfind("/lib/python3") + kLib.size());
}

Offloader OffloaderOf(std::string_view module) {
  if (Matches(BaseName(module), {"libgomp-plugin-nvptx*"})) return Offloader::kGcc;
  return Matches(BaseName(module), {"libomptarget*"}) ? Offloader::kLlvm : Offloader::kNone;
}

bool IsRuntimeSource(std::string_view file) {
  return Matches(BaseName(file), {"cuda_runtime.h", "cuda_runtime_api.h", "*.cudafe1.stub.c"}) ||
         Matches(file, {"*/crt/device_functions.h", "*/crt/host_runtime.h"});
}

// By name, since a toolkit or a compiler can lie anywhere.
bool IsBuiltInSource(std::string_view file) {
  return Matches(
             BaseName(file),
             {"device_atomic_functions.h*", "sm_[1-9]*_atomic_functions.h*", "sm_[1-9]*_intrinsics.h*",
              "surface_indirect_functions.h", "texture_indirect_functions.h", "cuda_[bf][fp]16.h*", "cuda_fp[468].h*",
              "cuda_awbarrier*.h", "cuda_pipeline_helpers.h", "cuda_pipeline_primitives.h", "cooperative_groups.h"}) ||
         Matches(file, {"*/include/crt/*", "*/cooperative_groups/details/*", "*/cuda/std/*", "*/cuda/__*/*",
                        "*/lib*/clang/[1-9]*/include/*", "*/triton/language/*"});
}

bool IsCompilersSupport(std::string_view file) { return Matches(file, {"*/libgcc/*", "*/compiler-rt/lib/*"}); }

bool IsLibrarySource(std::string_view file) {
  return InToolkit(file) || InPythonPackages(file) || IsBuiltInSource(file) || IsKokkosSource(file) ||
         Matches(file, {"/usr/include/*", "/usr/lib/*", "*/include/c++/*", "*/lib/gcc/*", "*/include/cccl/*",
                        "*/include/thrust/*", "*/include/cub/*", "*/include/cuda/*", "*/thrust/system/*",
                        "*/thrust/detail/*", "*/thrust/thrust/*", "*/cub/cub/*", "*/include/cutlass/*",
                        "*/include/cute/*", "*/Eigen/src/*", "*/Eigen/CXX11/src/*"});
}

bool IsInstalledPython(std::string_view file) {
  return InPythonPackages(file) || IsInductorsFile(file) || IsGeometricsFile(file) ||
         Matches(file,
                 {"<*", "*/torchinductor_*/*", "*/torch_compile_cache/*", "*/.triton/*", "*/huggingface/modules/*"});
}

std::string_view PackageOf(std::string_view file) {
  constexpr std::string_view kFolder = "-packages/";
  const size_t at = file.rfind(kFolder);
  if (at == std::string_view::npos) return {};
  file.remove_prefix(at + kFolder.size());
  return file.substr(0, file.find_first_of("/."));
}

bool IsFrameworkPython(std::string_view file) {
  const std::string_view package = PackageOf(file);
  if (package.empty()) return file.starts_with('<') || InPythonPackages(file);
  return IsFramework(package);
}

// Warp is otherwise a library: its solvers wait for their own work, and their lines tell such waits apart.
bool InOtherFramework(const Frame& frame) {
  const std::string_view package = PackageOf(frame.Origin());
  return IsOtherFramework(package) || package == "warp";
}

bool InArrayFramework(const Frame& frame) {
  const std::string_view package = PackageOf(frame.Origin());
  return IsFramework(package) || package.starts_with("jax_") ||
         Matches(BaseName(frame.module), {"libtorch[._-]*", "libc10*"});  // not libtorchaudio
}

bool InOtherPackage(const Frame& frame) {
  const std::string_view package = PackageOf(frame.Origin());
  return !package.empty() && package != "nvidia" && !InArrayFramework(frame);
}

bool HoldsOperators(std::string_view file) {
  return Matches(file, {"*/torch/nn/functional.py", "*/torch/functional.py"});
}

bool IsCupyFunction(const Frame& frame) {
  return Matches(PackageOf(frame.file), {"cupy", "cupyx"}) && !Matches(frame.function, {"[_<]*", "*.*"});
}

bool IsLauncherPackage(std::string_view package) {
  return Matches(package,
                 {"torch",    "pytest*",  "_pytest", "pluggy",    "xdist",      "execnet",   "nose*",  "ipykernel*",
                  "IPython",  "jupyter*", "tornado", "traitlets", "accelerate", "deepspeed", "mpi4py", "ray",
                  "coverage", "debugpy",  "memray",  "scalene",   "kernprof",   "uvicorn",   "uvloop", "gunicorn",
                  "click",    "typer",    "fire",    "hydra",     "absl"});
}

bool IsConsoleScript(const Frame& frame) {
  return frame.function == "<module>" && Matches(frame.file, {"*/bin/*"}) && !frame.file.ends_with(".py") &&
         Matches(frame.source, {"*sys.exit(*())", "*sys.exit(load_entry_point(*"});
}

bool IsLanguageGlue(std::string_view function) {
  return Matches(function, {"_cgo_*", "*._Cfunc_*", "*._C2func_*", "runtime.asmcgocall*", "runtime.cgocall*"});
}

bool IsRuntimeFunction(std::string_view function) {
  return Matches(BareName(function),
                 {"__cuda*", "libcudart_static_*", "cudart::*", "__device_stub_*", "*__device_stub_*",
                  "__sti____cudaRegisterAll*", "__nv_cudaEntityRegisterCallback*"});
}

bool IsTemplateLibraryFunction(std::string_view function) {
  const std::string name = BareName(function);
  return Matches(name, {"thrust::*", "cub::*", "std::*", "cuda::*", "__gnu_cxx::*", "cutlass::*", "cute::*", "Eigen::*",
                        "_start"}) ||
         IsKokkosFunction(name);
}

bool IsFrameworkFunction(std::string_view function) {
  return Matches(BareName(function),
                 {"testing::*", "Catch::*", "doctest::*", "boost::*", "core::*", "test::*", "runtime.*", "testing.*"});
}

bool IsVendorFunction(std::string_view function) {
  return Matches(function,
                 {"cublas[A-Z]*", "cudnn[A-Z]*", "cufft[A-Z]*", "curand[A-Z]*", "cusolver[A-Z]*", "cusparse[A-Z]*",
                  "cutensor[A-Z]*", "nccl[A-Z]*", "pnccl[A-Z]*", "nvjpeg[A-Z]*", "cudss[A-Z]*"}) &&
         function.find('(') == std::string_view::npos;  // the vendors' functions have C names
}

bool EntersCompiledModel(std::string_view function) { return function.starts_with("AOTInductorModel"); }

bool CreatesHandle(std::string_view function) {
  return IsVendorFunction(function) &&
         Matches(function, {"*Create*", "cufft*Plan*", "*ncclCommInit*", "*ncclCommSplit", "curandGenerateSeeds"});
}

bool RunsAtExit(std::string_view function) {
  return Matches(function, {"exit", "__run_exit_handlers", "__cxa_finalize", "Py_FinalizeEx", "__call_tls_dtors"});
}

bool RunsHelperThread(std::string_view function) { return function.starts_with("torch::autograd::Engine::"); }

bool StartsPythonThread(std::string_view function) {
  return Matches(function, {"_bootstrap", "*._bootstrap", "<module>"});
}

bool SetsUp(const Frame& frame) {
  if (Matches(frame.file, {"*/torch/cuda/graphs.py", "*/torch/_inductor/cudagraph_trees.py"})) {
    return Matches(frame.function, {"*__enter__", "*__init__", "make_graphed_callables", "*record_function",
                                    "_use_cuda_memory_pool_manager"});
  }
  return CreatesHandle(frame.function) ||
         Matches(BareName(frame.function), {"*pthread_once*", "*lazy_init*", "*lazyInit*", "*find_and_load*"});
}

bool LaunchesForTriton(const Frame& frame) { return frame.file.ends_with("/triton/runtime/jit.py"); }

bool GeneratesKernels(const Frame& frame) {
  return frame.function.starts_with("at::cuda::jit::") ||
         Matches(frame.Origin(), {"*/cupy/_core/_kernel.*", "*/cupy/_core/_reduction.*", "*/cupyx/jit/*",
                                  "*/pycuda/elementwise.py", "*/pycuda/reduction.py", "*/xla_cuda_plugin.so"});
}

fact::Facts::KokkosPart KokkosPartOf(const Frame& frame) {
  if (frame.function.find("Kokkos::") == std::string::npos) return fact::Facts::NO_KOKKOS;
  const std::string name = BareName(frame.function);
  if (!IsKokkosFunction(name)) return fact::Facts::NO_KOKKOS;
  if (Matches(name,
              {"*::CudaInternal::*scratch*", "*::cuda_internal_scratch_*", "Kokkos::initialize", "Kokkos::finalize"}))
    return fact::Facts::KOKKOS_SCRATCH;
  if (Matches(name, {"*::ViewValueFunctor::*", "*SharedAllocation*"})) return fact::Facts::KOKKOS_VIEW;
  return Matches(name, {"*::CudaParallelLaunch*"}) ? fact::Facts::KOKKOS_LAUNCH : fact::Facts::KOKKOS_CALL;
}

Launcher LauncherOf(const Frame& frame) {
  if (Matches(frame.Origin(), {"*/cupy/_core/raw.*", "*/cuda/core/*_launcher.*"}) ||
      (frame.file.ends_with("/torch/cuda/_utils.py") && frame.function.ends_with("__call__")) ||
      (frame.file.ends_with("/pycuda/driver.py") && frame.function.ends_with("_call")))
    return Launcher::kUnchecked;
  const bool fitting =
      LaunchesForTriton(frame) || Matches(frame.file, {"*/numba/cuda/dispatcher.py", "*/cupyx/jit/_interface.py"}) ||
      (PackageOf(frame.file) == "pycuda" && frame.function.ends_with("__call__")) ||
      (PackageOf(frame.file) == "warp" && Matches(frame.function, {"launch", "launch_tiled", "Launch.launch"})) ||
      Matches(frame.function, {"*cupy*ElementwiseKernel*__call__*", "*cupy*ReductionKernel*__call__*"});
  return fitting ? Launcher::kFitting : Launcher::kNone;
}

fact::Suspects::Autotuner AutotunerOf(const Frame& frame) {
  if (!frame.function.ends_with("bench")) return fact::Suspects::NO_AUTOTUNER;
  if (frame.file.ends_with("/triton/runtime/autotuner.py")) return fact::Suspects::TRITON;
  return frame.file.ends_with("/torch/_inductor/runtime/triton_heuristics.py") ? fact::Suspects::INDUCTOR
                                                                               : fact::Suspects::NO_AUTOTUNER;
}

bool TimesWork(const Frame& frame) {
  return Matches(frame.function, {"*cudnn_frontend::time_sorted_plan*", "cudnnFind*", "xla::gpu::GpuProfiler::*",
                                  "proton::*", "c10d::Logger::*"}) ||
         Matches(frame.file, {"*/triton/testing.py", "*/cupyx/profiler/_time.py", "*/torch/utils/benchmark/*",
                              "*/torch/autograd/profiler.py", "*/torch/_inductor/runtime/benchmarking.py",
                              "*/torch/_inductor/autotune_process.py", "*/torch/_inductor/select_algorithm.py"});
}

bool InCachingAllocator(const Frame& frame) {
  return IsTensorPool(frame.module) || Matches(frame.function, {"at::*CachingHostAllocator*"});
}

bool AllocatesWithoutPool(const Frame& frame) {
  return PackageOf(frame.module) == "pycuda" && Matches(frame.function, {"*::mem_alloc*_wrap(*"});
}

bool StagesUploads(const Frame& frame) { return Matches(frame.module, {"*/cupy/_core/core.*"}); }

bool DoesWork(const Frame& frame) {
  if (!frame.module.empty()) return !Operator(frame.function).empty();
  return !Matches(frame.file, {"*/torch/cuda/*", "*/torch/accelerator/*"});
}

bool TakesPointerTable(std::string_view kernel) {
  return Matches(kernel, {"*TensorList*Metadata*", "*CatArrInputTensorMetadata*"}) || IsCollective(kernel);
}

bool IsCollective(std::string_view kernel) { return Matches(BareName(kernel), {"nccl*", "nvshmem*"}); }

bool IsInductorsKernel(std::string_view kernel) {
  return Matches(kernel, {"triton_poi_*", "triton_red_*", "triton_per_*", "triton_tem_*", "triton_for_*"});
}

bool TakesArraysOfPointers(std::string_view function) {
  return Matches(function, {"cublas*Batched*", "cusolverDn?potr?Batched"}) && !Matches(function, {"*Strided*"});
}

bool HoldsOnlyNumbers(std::string_view type) {
  return Matches(type, {"void", "bool", "char", "short", "int", "long", "long long", "__int128", "float", "double"}) ||
         Matches(type, {"*char[1-4]", "*short[1-4]", "int[1-4]", "uint[1-4]", "*long[1-4]*", "float[1-4]",
                        "double[1-4]*", "dim3", "__half*", "__nv_bfloat*", "__nv_fp*", "curandState*"}) ||
         Matches(type, {"c10::Half", "c10::BFloat16", "c10::Float*", "cutlass::*_t", "*::complex<*"});
}

size_t OperandsIn(const std::string& type) {
  const bool is_array = type.starts_with("std::array<char*, ") || type.starts_with("at::detail::Array<char*, ");
  return is_array ? std::strtoul(&type[type.find(' ')], nullptr, 10) : 0;
}

bool IsElementwise(std::string_view kernel) { return Matches(kernel, {"*at::native::*elementwise_kernel*"}); }

std::string_view BackwardOperator(std::string_view function) {
  constexpr std::string_view kPrefix = "torch::autograd::generated::";
  const size_t end = function.find("::apply(");
  if (!function.starts_with(kPrefix) || end == std::string_view::npos || end < kPrefix.size()) return {};
  return function.substr(kPrefix.size(), end - kPrefix.size());
}

std::string_view Operator(std::string_view function) {
  constexpr std::string_view kPrefix = "at::_ops::";
  const size_t end = function.find("::call(");
  if (!function.starts_with(kPrefix) || end == std::string_view::npos || end < kPrefix.size()) return {};
  std::string_view name = function.substr(kPrefix.size(), end - kPrefix.size());
  // The overload's name, as in add_Tensor, is nothing that a user types.
  for (const std::string_view overload : {"_Tensor", "_Scalar", "_dim_IntList", "_dtype_layout", "_memory_format"})
    name = name.substr(0, name.find(overload));
  // Any overload can be told from the name of an operator that works in place, as in scatter__value.
  const size_t joint = name.starts_with("__") ? std::string_view::npos : name.find("__");
  return joint == std::string_view::npos ? name : name.substr(0, joint + 1);
}

std::string TestName(const Frame& frame, std::string_view caller) {
  if (frame.module.empty()) {
    const bool is_test = Matches(caller, {"pytest_pyfunc_call", "*_callTestMethod"});
    return is_test ? BaseName(frame.file) + "::" + frame.function : "";
  }
  constexpr std::string_view kBody = "_Test::TestBody";
  if (frame.function.find("::TestBody") == std::string::npos) return {};
  std::string name = BareName(frame.function);
  if (!name.ends_with(kBody)) return {};
  name.resize(name.size() - kBody.size());
  name.erase(0, name.rfind(':') + 1);
  if (const size_t joint = name.find('_'); joint != std::string::npos) name[joint] = '.';
  return name;
}

bool WaitsForHelperThreads(std::string_view python_file, std::string_view python_function) {
  return python_file.ends_with("/torch/autograd/__init__.py") &&
         (python_function == "backward" || python_function == "grad");
}

bool NamesAWait(std::string_view text) {
  return Matches(text, {"*[Ss]ynchroni[sz]e*", "*block_until_ready*", "*.sync()*", "*::sync", "*_sync", "*_sync(*",
                        "*Sync", "*[a-z]Sync(*", "cuda::*::wait", "*effects_barrier*", "*.barrier(*",
                        "*wait_for_everyone(*", "*time_kernel=True*"});
}

}  // namespace culprit::libraries
