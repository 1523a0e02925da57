// Waits that were hidden, forbidden or left out.
#include <array>

#include "collector/symbols/operations.h"
#include "viewer/wording/draft.h"

namespace culprit {
namespace {

using Waits = fact::HiddenSync;

struct CauseWords {
  std::string_view why;
  std::string_view cure;
};

// By fact::HiddenSync::Cause.
constexpr std::array<CauseWords, Waits::Cause_ARRAYSIZE> kCauseWords = {{
    {"a free waits for every stream", "keep the buffer and reuse it, or use cudaMallocAsync and cudaFreeAsync"},
    {"releasing pinned memory waits for every stream",
     "keep the buffer and reuse it, and release it when the GPU is idle"},
    {"this release waits for every stream", "keep it until the GPU is idle"},
    {"changing a device limit waits for every stream", "set it once, before any launch"},
    {"an \"async\" copy with pageable host memory waits for its stream",
     "allocate the host buffer with cudaMallocHost, or pin it with cudaHostRegister"},
    {"a blocking call on the default stream waits for every blocking stream",
     "use the Async form on a stream of your own with pinned memory, or create the other stream "
     "with cudaStreamNonBlocking"},
    {"a blocking copy waits for the work before it on its own stream",
     "nothing, unless the host has other work; then use the Async form with pinned memory"},
    {"a library made a blocking copy, which waits for the work before it",
     "keep the value on the GPU, or read it less often"},
    {"the first use of a module loads it, which waits for every stream",
     "launch from that module once at start-up, or set CUDA_MODULE_LOADING=EAGER"},
    {"a kernel's first launch waits for every stream when it needs more local memory", "launch it once at start-up"},
    {"the launch queue was full", "nothing: the GPU is the bottleneck"},
    {"a library synchronized inside the call",
     "use the library's asynchronous form (results in device memory, a stream of your own), or "
     "call it when the GPU is idle"},
    {"a library waited in order to time the work, as benchmarks, profilers and autotuners do",
     "nothing, unless an autotuner keeps running: it starts again for each new shape or key"},
}};

std::string_view WaitExcuse(Waits::Excuse excuse) {
  switch (excuse) {
    case Waits::AT_EXIT:
      return "the process was exiting";
    case Waits::NO_OWN_CODE:
      return "none of your code was on the stack";
    case Waits::SET_UP:
      return "this is installed code's one-off set-up";
    case Waits::LAUNCHED_BEFORE:
      return "the kernel had been launched before, so the call was probably slow for reasons of its own";
    case Waits::ONE_TRANSFER:
      return "it waited once, and for no kernel";
    case Waits::SLIGHT_WORK:
      return "so little work cannot take so long, so the GPU was probably busy with another process";
    case Waits::OWN_WORK:
      return "the routine waited only for its own work";
    case Waits::NEGLIGIBLE:
      return "that is a negligible share of the run";
  }
  return {};
}

constexpr std::string_view kPinTheView =
    "copy less often, or give the host's View the memory space CudaHostPinnedSpace";

// Only the caller of a CUDA function can change that call.
std::string_view Cure(const Waits& facts, const fact::Facts& about) {
  const bool directive = about.directive();
  const Waits::Cause cause = facts.cause();
  const std::string& function = facts.library_function();
  const bool reads_back = cause == Waits::LIBRARY_COPY || cause == Waits::LIBRARY_SYNC || cause == Waits::LEGACY_STREAM;
  const bool frees = cause == Waits::FREE || cause == Waits::FREE_HOST || cause == Waits::RELEASE;
  if (facts.in_operator()) return "the operator waits by itself: call it less often, on larger batches, or use another";
  if (facts.python() && facts.whole_device())
    return "the library asks to wait for the whole GPU: call it less often, unless a setting leaves that out";
  if (facts.python() && reads_back)
    return facts.pageable()
               ? "copy less often, or use pinned host memory without blocking and read a download after an event"
               : "keep the value on the GPU, or read it less often";
  if (facts.python() && frees) return "keep the object that owns this memory, and reuse it from step to step";
  if (directive && reads_back) {
    return "run this directive less often, or give it async or nowait; a transfer then still waits unless the host's "
           "array is pinned, as by cudaHostRegister";
  }
  if (directive && frees) return "keep the data on the GPU, in a data region around the loop";
  if (about.kokkos() == fact::Facts::KOKKOS_VIEW && (reads_back || frees))
    return "making or destroying a View waits: make it once, outside the loop";
  if (about.kokkos() == fact::Facts::KOKKOS_LAUNCH && reads_back) {
    return "a large functor goes through one buffer, and waits for the last kernel that used it: capture under 512 "
           "bytes, or require WorkItemProperty::HintLightWeight";
  }
  if (about.kokkos() == fact::Facts::KOKKOS_CALL && facts.pageable()) return kPinTheView;
  if (function.empty()) return kCauseWords[cause].cure;
  const bool ends = function.find("Destroy") != std::string::npos;
  if (reads_back && !ends && function.starts_with("cublas"))
    return "use the device pointer mode (cublasSetPointerMode), and give it a result in device memory";
  if (reads_back && !ends && function.starts_with("cusparse"))
    return "use the device pointer mode (cusparseSetPointerMode) where the routine has one, or call it when the GPU is "
           "idle";
  if (frees || ends)
    return "the memory is the library's: keep its handle or plan, or give it a workspace or a caching allocator of "
           "yours";
  return kCauseWords[reads_back ? Waits::LIBRARY_SYNC : cause].cure;
}

// " (12% of the run)"
std::string Share(const Finding& finding) {
  if (finding.run_ns.value_or(0) == 0) return "";
  const double percent = std::min(100.0, 100 * static_cast<double>(finding.waited_ns.value_or(0)) /
                                             static_cast<double>(finding.run_ns.value_or(1)));
  return percent < 1 ? " (under 1% of the run)" : Format(" ({:.0f}% of the run)", percent);
}

std::string Inside(const std::string& library_function) {
  return library_function.empty() ? "" : " inside " + BareName(library_function);
}

}  // namespace

void WordHiddenSync(const fact::HiddenSync& facts, Draft& draft) {
  const Finding& finding = draft.finding();
  const Waits::Cause cause = facts.cause();
  const libraries::Operation* operation = libraries::OperationNamed(facts.framework(), facts.operation());
  std::string subject = finding.api;
  if (operation != nullptr && cause != Waits::MODULE_LOAD && cause != Waits::FIRST_LAUNCH &&
      cause != Waits::FULL_QUEUE) {
    subject = Format("{} ({})", operation->name, finding.api);
    draft.Advise(operation->cure);
  } else {
    const std::string& reader = facts.has_reader() ? facts.reader() : finding.operator_name;
    subject += Inside(facts.in_operator() ? reader : facts.library_function());
    draft.Advise(Cure(facts, finding.facts));
  }
  if (operation == nullptr || (cause != Waits::LIBRARY_SYNC && cause != Waits::LIBRARY_COPY))
    draft.Evidence(kCauseWords[cause].why);

  if (facts.waits() == 0 && facts.unproven_ns() != 0) {
    draft.Message("{} took {} and may have waited for work that had no progress marker", subject,
                  Duration(facts.unproven_ns()));
  } else if (facts.waits() == 0) {
    draft.Message("{} can block, but {} ({})", subject,
                  facts.own_copies() ? "waited only for its own copies" : "had nothing to wait for",
                  Count(finding.count, "call"));
  } else {
    const Waits::Wait& longest = facts.longest();
    draft.Message("{} made the host wait {}{}, for {}{}{}", subject, Times(facts.waits()),
                  finding.calls > facts.waits() ? Format(" in {}", Count(finding.calls.value_or(0), "call")) : "",
                  Duration(finding.waited_ns.value_or(0)), facts.waits() > 1 ? " in all" : "", Share(finding));
    draft.Evidence("{} for {} from {}, on {}",
                   facts.waits() > 1 ? Format("the longest wait, {}, was", Duration(longest.ns())) : "it waited",
                   WorkName(longest.work()), draft.At(longest.work()), draft.Stream(longest.stream()));
  }
  if (facts.has_excuse()) draft.Evidence(WaitExcuse(facts.excuse()));
  if (finding.gpu_idle_ns)
    draft.Evidence("the GPU then stood idle for {}, which is the most that a fix can gain",
                   Duration(*finding.gpu_idle_ns));
}

void WordSlowCopy(const fact::SlowCopy& facts, Draft& draft) {
  const Finding& finding = draft.finding();
  const uint64_t ns = std::max<uint64_t>(finding.waited_ns.value_or(0), 1);
  draft.Message("{}{} {} pageable memory held the host for {}{}",
                Count(finding.count, facts.upload() ? "upload" : "download"), Inside(facts.library_function()),
                facts.upload() ? "from" : "to", Duration(ns), Share(finding));
  draft.Evidence("they moved {}; the driver passes pageable memory through a buffer of its own, while the host waits",
                 Bytes(finding.bytes));
  if (finding.severity == Severity::kNote) draft.Evidence("this looks like a one-off, such as loading a model");
  if (finding.facts.directive())
    return draft.Advise("keep the arrays on the GPU in a data region around the loop, and update only what is needed");
  if (finding.facts.has_kokkos() && !facts.python()) return draft.Advise(kPinTheView);
  if (facts.python() && finding.facts.other_framework()) {
    return draft.Advise(
        "copy less often, or keep one host array in pinned memory (cupyx.empty_pinned, numba.cuda.pinned_array, "
        "Warp's pinned=True)");
  }
  if (facts.python()) {
    return draft.Advise(
        facts.upload()
            ? "pin the source, with DataLoader(pin_memory=True) or tensor.pin_memory(), and pass non_blocking=True"
            : "copy into a tensor made with pin_memory=True, pass non_blocking=True, and read it after an event");
  }
  draft.Advise(facts.has_library_function()
                   ? "if the host buffer is yours, pin it; otherwise give the library device memory"
                   : "allocate the host buffer with cudaMallocHost, and copy with the Async form");
}

void WordForbiddenSync(const fact::ForbiddenSync& facts, Draft& draft) {
  const Finding& finding = draft.finding();
  const uint64_t waited_ns = finding.waited_ns.value_or(0);
  draft.Message("{} can block the host, and was called {} inside the range \"{}\"", finding.api, Times(finding.count),
                facts.range());
  draft.Evidence(waited_ns != 0 ? "it waited for {}" : "it had nothing to wait for in this run", Duration(waited_ns));
  draft.Advise("move it out of the range, or allow more warm-up rounds");
}

void WordUnawaitedDownload(Draft& draft) {
  draft.Message("the program never waited for this {} to arrive in pinned memory", draft.finding().api);
  draft.Advise("if the host reads the buffer, synchronize the stream or an event first");
}

}  // namespace culprit
