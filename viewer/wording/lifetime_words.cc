// Leaks, growth and churn.
#include <array>

#include "viewer/wording/draft.h"

namespace culprit {
namespace {

// By pb::Resource: what one is called, and what releases it in the runtime and in the driver.
struct ResourceWords {
  std::string_view noun;
  std::string_view runtime;
  std::string_view driver;
};
constexpr std::array<ResourceWords, pb::Resource_ARRAYSIZE> kResourceWords = {{
    {"object", "", ""},
    {"stream", "cudaStreamDestroy", "cuStreamDestroy"},
    {"event", "cudaEventDestroy", "cuEventDestroy"},
    {"device allocation", "cudaFree", "cuMemFree"},
    {"pinned allocation", "cudaFreeHost", "cuMemFreeHost"},
    {"host registration", "cudaHostUnregister", "cuMemHostUnregister"},
    {"managed allocation", "cudaFree", "cuMemFree"},
    {"physical memory block", "cuMemRelease", "cuMemRelease"},
    {"address range", "cuMemAddressFree", "cuMemAddressFree"},
    {"mapping", "cuMemUnmap", "cuMemUnmap"},
    {"array", "cudaFreeArray", "cuArrayDestroy"},
    {"texture object", "cudaDestroyTextureObject", "cuTexObjectDestroy"},
    {"surface object", "cudaDestroySurfaceObject", "cuSurfObjectDestroy"},
    {"graph", "cudaGraphDestroy", "cuGraphDestroy"},
    {"executable graph", "cudaGraphExecDestroy", "cuGraphExecDestroy"},
    {"memory pool", "cudaMemPoolDestroy", "cuMemPoolDestroy"},
    {"module", "cudaLibraryUnload", "cuModuleUnload or cuLibraryUnload"},
    {"IPC mapping", "cudaIpcCloseMemHandle", "cuIpcCloseMemHandle"},
    {"external memory object", "cudaDestroyExternalMemory", "cuDestroyExternalMemory"},
    {"external semaphore", "cudaDestroyExternalSemaphore", "cuDestroyExternalSemaphore"},
    {"context", "cudaExecutionCtxDestroy", "cuCtxDestroy"},
}};

std::string Size(const Finding& finding) { return finding.bytes != 0 ? Format(" ({})", Bytes(finding.bytes)) : ""; }

std::string_view LeakExcuse(fact::Leak::Excuse excuse) {
  switch (excuse) {
    case fact::Leak::RUNNING:
      return "the process is still running";
    case fact::Leak::CUT_SHORT:
      return "the process was not seen to exit, so it may have had no chance to clean up";
    case fact::Leak::FAILED:
      return "the process failed before it could clean up";
    case fact::Leak::INCOMPLETE_TRACE:
      return "the trace is incomplete, so the release may be missing from it";
    case fact::Leak::ENDED_WITH_CONTEXT:
      return "a module needs no unloading before its context is destroyed";
    case fact::Leak::INSTALLED_CODE:
      return "installed code keeps pools and caches until the end";
  }
  return {};
}

}  // namespace

void WordLeak(const fact::Leak& facts, Draft& draft) {
  const Finding& finding = draft.finding();
  const ResourceWords& words = kResourceWords[facts.resource()];
  std::string cure = "destroy each handle, or make one and reuse it";
  if (facts.objects_in_handles() != 0) {
    draft.Message("{} from {} never destroyed", Count(finding.count, "handle"), finding.api);
    draft.Evidence("the library holds {}{} for them", Count(facts.objects_in_handles(), "CUDA object"), Size(finding));
  } else {
    draft.Message("{}{} from {} never released", Count(finding.count, words.noun), Size(finding), finding.api);
    if (facts.released() != 0)
      draft.Evidence("this site made {}, and the others were released", finding.count + facts.released());
    cure = Format("call {} on every path, best from a destructor", facts.driver() ? words.driver : words.runtime);
  }
  if (finding.facts.has_kokkos()) {
    cure = finding.facts.kokkos() == fact::Facts::KOKKOS_VIEW
               ? "a View is freed with its last copy: look for one that is never destroyed, or a missing kokkos_free"
               : "release what this line made, and call Kokkos::finalize, which releases what Kokkos keeps for itself";
  }
  if (facts.has_refused_release()) {
    draft.Evidence("{} tried, and failed with {}", draft.CallAt(facts.refused_release()), facts.refusal());
    cure = facts.refused_in_host_function() ? "CUDA refuses calls from a host function: release it on another thread"
                                            : "make that release succeed, and check its result";
  }
  if (facts.has_host_function())
    cure += Format("; CUDA refuses that inside the host function from {}", draft.CallAt(facts.host_function()));
  if (facts.has_reset())
    draft.Evidence("{} reclaimed {}", draft.CallAt(facts.reset()), facts.all_reclaimed() ? "what was left" : "some");
  if (facts.has_excuse()) return draft.Evidence(LeakExcuse(facts.excuse()));
  draft.Advise(cure);
}

void WordGrowthSteps(const fact::Growth& facts, Draft& draft) {
  draft.Evidence("it reached a new high {}, the last at launch {} of {}", Times(facts.steps()), facts.last_step(),
                 facts.launches());
}

void WordGrowth(const fact::Growth& facts, Draft& draft) {
  const Finding& finding = draft.finding();
  const std::string_view noun = facts.tensors() ? "tensor" : "block";
  if (facts.blocks()) {
    draft.Message("the memory of live {}s from this line kept rising, to {} in {}", noun, Bytes(finding.bytes),
                  Count(finding.count, noun));
  } else if (facts.replaces()) {
    draft.Message("the live memory from {} kept rising, to {}", finding.api, Bytes(finding.bytes));
  } else {
    draft.Message("the number of live objects from {} kept rising, to {}{}", finding.api, finding.count, Size(finding));
  }
  WordGrowthSteps(facts, draft);
  for (const fact::Holder& other : facts.others())
    draft.Evidence("with it rose {} in {} from {}", Bytes(other.bytes()), Count(other.count(), noun),
                   draft.At(other.creation()));
  if (facts.unseen_pool()) {
    draft.Evidence(
        "it may be a pool's, whose users culprit cannot see: this line needed more, and another may hold it");
    return draft.Advise("look for a list or cache that keeps arrays from step to step");
  }
  if (facts.replaces())
    return draft.Advise("each is larger than the last: bound its size, or move what is done to the host");
  if (finding.facts.directive())
    return draft.Advise("give each enter data its exit data, and each allocation its free; a longer run will run out");
  draft.Advise(
      facts.tensors()
          ? "something keeps each step's result, with its autograd graph if it has one: keep .item() or .detach(), "
            "or move what you need to the host"
          : "release each when its work is done, or bound the cache that keeps them; a longer run will run out");
}

void WordChurn(const fact::Churn& facts, Draft& draft) {
  draft.Message("{} allocated again {} after a free, and the calls took {}", draft.finding().api,
                Times(draft.finding().count), Duration(facts.spent_ns()));
  draft.Advise(facts.host_memory() || draft.finding().facts.has_kokkos()
                   ? "allocate once, outside the loop"
                   : "allocate once, outside the loop, or use cudaMallocAsync");
}

}  // namespace culprit
