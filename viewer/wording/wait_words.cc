// Waits that were hidden, forbidden or left out.
#include <array>

#include "collector/symbols/libraries.h"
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
    case Waits::OWN_WORK:
      return "the routine waited only for its own work";
  }
  return {};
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
    if (!facts.library_function().empty()) subject += " inside " + BareName(facts.library_function());
    draft.Advise(kCauseWords[cause].cure);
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
    draft.Message("{} made the host wait {}, for {}{}", subject, Times(facts.waits()),
                  Duration(finding.waited_ns.value_or(0)), facts.waits() > 1 ? " in all" : "");
    draft.Evidence("{} for {} from {}, on {}",
                   facts.waits() > 1 ? Format("the longest wait, {}, was", Duration(longest.ns())) : "it waited",
                   WorkName(longest.work()), draft.At(longest.work()), draft.Stream(longest.stream()));
  }
  if (facts.has_excuse()) draft.Evidence(WaitExcuse(facts.excuse()));
  if (finding.gpu_idle_ns)
    draft.Evidence("the GPU then stood idle for {}, which is the most that a fix can gain",
                   Duration(*finding.gpu_idle_ns));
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
