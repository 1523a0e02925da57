#include "collector/symbols/operations.h"

#include <algorithm>
#include <initializer_list>
#include <span>

#include "collector/report/text.h"
#include "collector/symbols/libraries.h"
#include "collector/symbols/patterns.h"

namespace culprit::libraries {
namespace {

struct Rule {
  const char* frame;   // some function or module on the way must match this,
  const char* source;  // and the user's line this
  Operation operation;
  const char* second_frame = "*";
  const char* caller = nullptr;  // the function or module right outside `frame`
};

// In each list, the first rule that fits wins.
using Rules = std::initializer_list<Rule>;

constexpr Operation Rarer(std::string_view name, std::string_view cure, std::string_view framework = "torch") {
  return {.name = name, .cure = cure, .framework = framework, .ends_the_wait = false};
}

constexpr const char* kScalarRead = "*at::*_local_scalar_dense*";
constexpr const char* kXlaWait = "stream_executor::*::BlockHostUntilDone";
constexpr const char* kHostCopy = "*at::native::copy_kernel_cuda";

constexpr std::string_view kKeepOnGpu =
    "keep the value on the GPU (accumulate in a tensor, use torch.where), or read it only every N steps";
constexpr std::string_view kFixedShape =
    "its result's size depends on the data; use torch.where or masked_fill, which keep the shape";
constexpr std::string_view kDownloadLater =
    "copy into a pinned tensor with non_blocking=True and read it after an event, or download less often";
constexpr std::string_view kUploadPinned = "use pinned memory (pin_memory=True) and non_blocking=True";
constexpr std::string_view kCopyEitherWay =
    "use pinned memory (pin_memory=True) and non_blocking=True; a download must then be read only after an event";
constexpr std::string_view kMakeOnce =
    "make the tensor once outside the loop, or fill a pinned tensor and copy it with non_blocking=True";
constexpr std::string_view kIndexOnGpu = "make the index a tensor on the GPU, once outside the loop, or use a slice";
constexpr Operation kScalarAsSize = {"a GPU scalar as a size or a slice's bound",
                                     "keep that number on the host, or keep the shape and use a mask"};
constexpr std::string_view kCupyCure =
    "keep the value on the GPU, read it only every N steps, or use .get(stream=..., blocking=False) into pinned memory";
constexpr std::string_view kCupyFixedShape =
    "its result's size depends on the data; use cupy.where with three arguments, which keeps the shape";

// These wait by themselves, in whichever operator.
const Rules kRoutines = {
    {"*/torch/_tensor_str.py", "*",
     Rarer("printing a GPU tensor", "print less often, or after the step's other work is queued")},
    {"*/torch/serialization.py", "*save*",
     Rarer("torch.save", "save less often, or use torch.distributed.checkpoint.async_save")},
    {"barrier", "*", Rarer("a barrier between ranks", "it waits for the GPU too; have fewer of them inside the loop")},
    {"*_maybe_opt_step",
     "*",
     {"GradScaler's test for overflow", "give the optimizer fused=True, or use bfloat16, which needs no scaler"},
     "*/torch/amp/grad_scaler.py"},
    {"*pack_to_cpu",
     "*",
     {"save_on_cpu", "it waits for each saved tensor; recompute them with torch.utils.checkpoint instead"},
     "*/torch/autograd/graph.py"},
    {"*/torch/distributions/distribution.py",
     "*",
     {"a distribution's check of its arguments", "pass validate_args=False"},
     "*at::*is_nonzero*"},
    {"_detect_is_causal_mask",
     "*",
     {"a transformer's test for a causal mask", "say what the mask is, with is_causal or tgt_is_causal"}},
    {"at::Tensor::item",
     "*",
     {"anomaly detection's test for NaN", "switch it off once you have debugged, or pass it check_nan=False"},
     "*",
     "torch::autograd::Engine::evaluate_function"},
    {"*THPVariable_*",
     "*",
     {"batch normalization with momentum=None", "give it a momentum, so that its count of batches is not read back"},
     kScalarRead,
     "*/torch/nn/modules/batchnorm.py"},
    {"*THPVariable_is_nonzero",
     "*",
     {"gradient clipping's test for a finite norm", "leave error_if_nonfinite off, or set it only every N steps"},
     "*",
     "*/torch/nn/utils/clip_grad.py"},
    {"*THPVariable_*",
     "*",
     {"SGD with a GPU tensor as a setting",
      "pass numbers, or give the optimizer fused=True, which takes a tensor as lr"},
     kScalarRead,
     "*/torch/optim/sgd.py"},
    {"*_tensor_asgd", "*", {"ASGD's use of its counters", "build it with capturable=True"}, "*/torch/optim/asgd.py"},
    {"_get_value",
     "*",
     {"an optimizer's counter or setting on the GPU",
      "after loading a checkpoint, move step and any mu_product in optimizer.state to the host; pass settings as "
      "numbers"},
     kScalarRead,
     "*/torch/optim/*"},
    {"at::native::_linalg_check_errors",
     "*",
     {"torch.linalg's check of its result",
      "use the _ex form where there is one (inv_ex, solve_ex, cholesky_ex), and read its info later"}},
    {"at::native::*magma*",
     "*",
     {"torch.linalg on MAGMA", "try torch.backends.cuda.preferred_linalg_library(\"cusolver\")"}},
    {"at::native::one_hot", "*", {"one_hot", "pass num_classes, so that the largest index need not be read back"}},
    {"at::_ops::normal_*",
     "*",
     {"torch.normal with a tensor as std", "use mean + std * torch.randn_like(std), or a distribution's rsample()"},
     kScalarRead},
    {"at::_ops::masked_fill*",
     "*",
     {"masked_fill with a tensor as its value", "pass a number, or use torch.where"},
     kScalarRead},
    {"*at::*repeat_interleave*",
     "*",
     {"repeat_interleave", "pass output_size, so that the size need not be read back"}},
    {kXlaWait,
     "*",
     {"a while loop's test of its condition", "give the loop a fixed length, as with lax.scan", "jax"},
     "*",
     "xla::gpu::WhileThunk::*"},
    {kXlaWait,
     "*",
     {"lax.cond's or lax.switch's choice of a branch", "use jnp.where if the branches are cheap", "jax"},
     "*",
     "xla::gpu::ConditionalThunk::*"},
    {"jax::*PythonGpuCallback", "*",
     Rarer("a callback to Python", "use jax.debug.print, pure_callback and their likes less often", "jax")},
    {"cusolver[A-Z]*", "*",
     Rarer("a routine of cuSOLVER", "it waits by itself: call it less often, or use another", "jax"), "jax::*"},
};

// These are what the line asks for, unless an operator hides them. A library without symbols leaves only the line.
const Rules kReads = {
    {"*at::*is_nonzero*", "*", {"using a GPU tensor as a condition", kKeepOnGpu}},
    {"*::expandTensors*", "*", {"indexing with a boolean mask", kFixedShape}},
    {"*masked_select*", "*", {"masked_select", kFixedShape}},
    {"*at::*nonzero*", "*", {"indexing with a boolean mask", kFixedShape}, "at::_ops::*index*"},
    {"*at::*nonzero*", "*nonzero*", {"nonzero", "use nonzero_static, or torch.where with three arguments"}},
    {"*at::*nonzero*", "*where(*", {"torch.where with one argument", kFixedShape}},
    {"*at::*nonzero*", "*[[]*]*", {"indexing with a boolean mask", kFixedShape}},
    {"*at::*nonzero*", "*", {"nonzero", kFixedShape}},
    {"*at::*unique*", "*", Rarer("unique", "its result's size depends on the data; call it less often, or on the CPU")},
    {"at::indexing::handleDimInMultiDimIndexing",
     "*",
     {"a GPU scalar as an index", "index with a 1-d tensor, as in x[i.view(1)]"},
     kScalarRead},
    {"*torch::utils::*_new_from_data*",
     "*",
     {"making a tensor from a list of GPU scalars", "use torch.stack, which leaves them on the GPU"},
     kScalarRead},
    {"*PySlice_Unpack", "*", kScalarAsSize, kScalarRead},
    {"torch::PythonArgs::*intlist*", "*", kScalarAsSize, kScalarRead},
    {kScalarRead, "*.item()*", {".item()", kKeepOnGpu}},
    {kScalarRead, "*", {"reading a GPU scalar (.item(), float(), a condition)", kKeepOnGpu}},
    {"*indexing_tensor_from_data", "*", {"indexing with a list", kIndexOnGpu}},
    {"*THPVariable_getitem", "*", {"indexing with a CPU tensor", kIndexOnGpu}, kHostCopy},
    {"*THPVariable_setitem",
     "*",
     {"an assignment with a number or a CPU tensor in it",
      "set a number with fill_ or index_fill_; keep other values, and the index, on the GPU"},
     kHostCopy},
    {"*THPVariable_tolist", "*", {".tolist()", kDownloadLater}},
    {"*THPVariable_cpu", "*", {".cpu()", kDownloadLater}},
    {"*THPVariable_cuda", "*", {".cuda()", kUploadPinned}},
    {"*torch::utils::*_new_from_data*", "*[!_]tensor(*device*", {"torch.tensor(list, device=...)", kMakeOnce}},
    {"*torch::utils::*_new_from_data*", "*", {"making a GPU tensor from Python values", kMakeOnce}},
    {"*THPVariable_to", "*.to(*cpu[\"']*", {".to(\"cpu\")", kDownloadLater}},
    {"*THPVariable_to", "*.to(*", {".to(device)", kCopyEitherWay}},
    {kHostCopy, "*", {"a copy between the host and the GPU", kCopyEitherWay}},
    {"*/libtorch*", "*.tolist()*", {".tolist()", kDownloadLater}},
    {"*/libtorch*", "*.cpu()*", {".cpu()", kDownloadLater}},
    {"*/libtorch*", "*[!_]tensor(*device*", {"torch.tensor(list, device=...)", kMakeOnce}},
    {"*/libtorch*", "*.to(*cpu*", {".to(\"cpu\")", kDownloadLater}},
    {"*/libtorch*", "*.cuda(*", {".cuda()", kUploadPinned}},
    {"*/libtorch*", "*.to(*", {".to(device)", kCopyEitherWay}},
    {"*cupy*_prepare_mask_indexing*", "*", {"indexing with a boolean mask", kCupyFixedShape, "cupy"}},
    {"*cupy*_ndarray_argwhere", "*", {"nonzero", kCupyFixedShape, "cupy"}},
    {"*/cupy/*", "*.get(*", {".get()", kCupyCure, "cupy"}},
    {"*/cupy/*", "*asnumpy(*", {"cupy.asnumpy", kCupyCure, "cupy"}},
    {"*/cupy/*", "*.item()*", {".item()", kCupyCure, "cupy"}},
    {"*/cupy/*", "*if *", {"using a CuPy array as a condition", kCupyCure, "cupy"}},
    {"*/cupy/*", "*while *", {"using a CuPy array as a condition", kCupyCure, "cupy"}},
    {"*cupy*_ndarray_base_get", "*", {"reading a CuPy array on the host", kCupyCure, "cupy"}},
    {"*/pycuda/*",
     "*_async(*",
     {"an async copy of a plain array",
      "make the host's array with pagelocked_empty, or pin it with register_host_memory", "pycuda"}},
    {"*.function_call",
     "*",
     {"a launch with In, Out, InOut or time_kernel",
      "keep the data in a GPUArray and copy it only when needed; time with events", "pycuda"},
     "*/pycuda/driver.py"},
    {"*/pycuda/gpuarray.py",
     "*.get(*",
     {".get()", "keep the value on the GPU, read it only every N steps, or use get_async into a pagelocked array",
      "pycuda"}},
};

const Rules kFrees = {
    {"*/libc10_cuda*", "*empty_cache*", {"torch.cuda.empty_cache()", "leave the cache alone inside the loop"}},
};

const Operation* FirstFit(const Rules& rules, const std::vector<Frame>& frames, std::string_view source_line) {
  std::vector<std::string> names;
  names.reserve(frames.size());
  for (const Frame& frame : frames) names.push_back(BareName(frame.function));
  const auto is_at = [&](size_t i, const char* pattern) {
    return i < frames.size() && (Matches(names[i], {pattern}) || Matches(frames[i].Origin(), {pattern}));
  };
  const auto is_on_the_way = [&](const char* pattern, const char* caller = nullptr) {
    for (size_t i = 0; i < frames.size(); ++i) {
      if (is_at(i, pattern) && (caller == nullptr || is_at(i + 1, caller))) return true;
    }
    return false;
  };
  const Rule* rule = std::ranges::find_if(rules, [&](const Rule& each) {
    return Matches(source_line, {each.source}) && is_on_the_way(each.frame, each.caller) &&
           is_on_the_way(each.second_frame);
  });
  return rule != rules.end() ? &rule->operation : nullptr;
}

bool OnlyCopies(std::string_view operator_name) {
  return Matches(operator_name,
                 {"copy_", "to", "to_d[et]*", "to_other", "_to_copy", "type_as", "array", "asarray", "asnumpy"});
}

bool OnlyReads(std::string_view operator_name) {
  return Matches(operator_name, {"item", "_local_scalar_dense", "is_nonzero", "nonzero*", "where", "index",
                                 "*index_put*", "masked_select", "_unique*", "unique_*"});
}

// Not the base class, which only passes a call on.
bool HoldsLayersOrOptimizers(std::string_view file) {
  return Matches(file, {"*/torch/nn/*", "*/torch/optim/*", "*/torch/distributions/*"}) &&
         !Matches(file, {"*/torch/nn/modules/module.py"});
}

}  // namespace

std::string_view CompiledOperator(const std::vector<Frame>& frames) {
  const auto python = std::ranges::find_if(frames, [](const Frame& frame) { return frame.module.empty(); });
  const std::span native(frames.begin(), python);
  const auto in = [](const char* module) {
    return [module](const Frame& frame) { return Matches(frame.module, {module}); };
  };
  // Native code outside the bindings, such as NumPy's, only calls a tensor's Python method.
  const std::span inner(native.begin(), std::ranges::find_if(native, in("*/libtorch_python*")));
  const auto extension = std::ranges::find_if(inner, InOtherPackage);
  if (extension == inner.end() || std::ranges::any_of(inner, &Frame::own) ||
      std::ranges::none_of(native, in("*/libtorch*")))
    return {};
  const std::string_view package = PackageOf(extension->module);
  const auto wrapper = std::find_if_not(python, frames.end(), InArrayFramework);
  return wrapper != frames.end() && PackageOf(wrapper->file) == package ? wrapper->function : package;
}

std::string_view HiddenReader(const std::vector<Frame>& frames, std::string_view operator_name) {
  if (const std::string_view compiled = CompiledOperator(frames); !compiled.empty()) return compiled;
  if (operator_name.empty() || OnlyCopies(operator_name)) return {};
  if (!OnlyReads(operator_name)) return operator_name;
  for (const Frame& frame : frames) {
    if (!frame.module.empty()) {
      // The backward pass of indexing reads the user's mask again.
      const std::string_view node = BackwardOperator(frame.function);
      if (!node.empty()) return Matches(node, {"IndexBackward*", "IndexPut*"}) ? "" : node;
    } else if (HoldsLayersOrOptimizers(frame.file)) {
      if (!Matches(frame.function, {"_[a-z]*", "*._[a-z]*", "*<*"})) return frame.function;
    } else if (!Matches(frame.file, {"*/torch/_tensor.py"})) {
      break;
    }
  }
  return {};
}

const Operation* FindReading(const std::vector<Frame>& frames, std::string_view source_line, std::string_view reader) {
  const Operation* found = FirstFit(kRoutines, frames, source_line);
  if (found == nullptr && reader.empty()) found = FirstFit(kReads, frames, source_line);
  return found != nullptr ? found : FindFreeing(frames, source_line);  // expandable segments sync before they free
}

const Operation* FindFreeing(const std::vector<Frame>& frames, std::string_view source_line) {
  return FirstFit(kFrees, frames, source_line);
}

const Operation* OperationNamed(std::string_view framework, std::string_view name) {
  for (const Rules* rules : {&kRoutines, &kReads, &kFrees}) {
    for (const Rule& rule : *rules) {
      if (rule.operation.framework == framework && rule.operation.name == name) return &rule.operation;
    }
  }
  return nullptr;
}

}  // namespace culprit::libraries
