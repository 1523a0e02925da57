// Calls that made the host wait although the user's code asked for no wait, and the sum of those it did ask for.
#include <map>
#include <tuple>

#include "collector/checks/describe.h"
#include "collector/report/wording.h"
#include "collector/symbols/libraries.h"

namespace culprit {
namespace {

struct Cause {
  std::string_view name;
  std::string_view why;
  std::string_view cure;
  bool harmless = false;  // never more than a note
};

constexpr Cause kFree{"free", "a free waits for every stream",
                      "keep the buffer and reuse it, or use cudaMallocAsync and cudaFreeAsync"};
constexpr Cause kFreeHost{"free", "releasing pinned memory waits for every stream",
                          "keep the buffer and reuse it, and release it when the GPU is idle"};
constexpr Cause kRelease{"free", "this release waits for every stream", "keep it until the GPU is idle"};
constexpr Cause kLimit{"limit", "changing a device limit waits for every stream", "set it once, before any launch"};
constexpr Cause kPageable{"pageable-memory", "an \"async\" copy with pageable host memory waits for its stream",
                          "allocate the host buffer with cudaMallocHost, or pin it with cudaHostRegister"};
constexpr Cause kLegacy{"legacy-stream", "a blocking call on the default stream waits for every blocking stream",
                        "use the Async form on a stream of your own with pinned memory, or create the other stream "
                        "with cudaStreamNonBlocking"};
constexpr Cause kOwnStream{"blocking-copy", "a blocking copy waits for the work before it on its own stream",
                           "nothing, unless the host has other work; then use the Async form with pinned memory", true};
constexpr Cause kLibraryCopy{"library-sync", "a library made a blocking copy, which waits for the work before it",
                             "keep the value on the GPU, or read it less often"};
constexpr Cause kModuleLoad{"module-load", "the first use of a module loads it, which waits for every stream",
                            "launch from that module once at start-up, or set CUDA_MODULE_LOADING=EAGER"};
constexpr Cause kFirstLaunch{"first-launch",
                             "a kernel's first launch waits for every stream when it needs more local memory",
                             "launch it once at start-up"};
constexpr Cause kFullQueue{"full-queue", "the launch queue was full", "nothing: the GPU is the bottleneck", true};
constexpr Cause kLibrarySync{"library-sync", "a library synchronized inside the call",
                             "use the library's asynchronous form (results in device memory, a stream of your own), or "
                             "call it when the GPU is idle"};

class HiddenSyncs : public Check {
 public:
  using Check::Check;

  void OnExit(const Call& call) override {
    const Wait& wait = scene_.state.wait();
    if (wait.blocking == Blocking::kNever || !call.Succeeded()) return;
    const bool first_use = wait.blocking == Blocking::kModuleLoad || wait.blocking == Blocking::kFirstLaunch;
    if (first_use && !wait.waited) return;
    const Site& site = scene_.sites.Of(call);
    if (call.IsSync() && IsAskedFor(site)) {
      Sync& sync = syncs_[{site.id, call.api}];
      if (sync.count++ == 0) sync = {call.api->name(), site.frame, site.key, 1};
      sync.waited_ns += call.Took();
      return;
    }

    const Cause& cause = CauseOf(call, wait, site);
    Tally& tally = tallies_[{site.id, call.api, &cause}];
    if (tally.calls++ == 0) tally.call = call;
    if (wait.unproven) tally.unproven_ns += call.Took();
    tally.own_copies = tally.own_copies || wait.waited;
    if (!wait.waited || WaitedOnlyForItsOwnCopies(wait, site)) return;
    ++tally.waits;
    tally.waited_ns += wait.ns;
    AddTest(site, tally.tests);
    if (wait.ns <= tally.longest_ns) return;
    tally.longest_ns = wait.ns;
    tally.call = call;
    tally.kernel = call.fields.kernel();
    tally.awaited = *(&cause == &kLegacy ? wait.foreign : wait.kernel != nullptr ? wait.kernel : wait.newest);
    tally.stream = StreamName(scene_, tally.awaited.stream);
  }

  void Conclude(const Outcome& /*outcome*/, Report& report) const override {
    for (const auto& [key, sync] : syncs_) report.syncs.push_back(sync);
    std::map<std::pair<uint32_t, const pb::Api*>, uint64_t> idle;
    for (const auto& [key, gap] : scene_.state.gpu_times().IdleAfterWaits())
      idle[{scene_.sites.Of(gap.wait).id, gap.wait.api}] += gap.ns;
    for (const auto& [key, tally] : tallies_) {
      Finding& finding = report.findings.emplace_back(Describe(*std::get<2>(key), tally));
      const auto gap = idle.find({std::get<0>(key), std::get<1>(key)});
      if (gap == idle.end() || tally.waits == 0) continue;
      finding.gpu_idle_ns = gap->second;
      finding.evidence.push_back(
          Format("the GPU then stood idle for {}, which is the most that a fix can gain", Duration(gap->second)));
      idle.erase(gap);
    }
  }

 private:
  struct Tally {
    CallRef call;  // the one that waited longest
    uint32_t kernel = 0;
    Work awaited;
    std::string stream;
    uint64_t calls = 0;
    uint64_t waits = 0;
    uint64_t waited_ns = 0;
    uint64_t longest_ns = 0;
    uint64_t unproven_ns = 0;
    bool own_copies = false;  // only meaningful without other waits
    std::vector<std::string> tests;
  };

  static const Cause& CauseOf(const Call& call, const Wait& wait, const Site& site) {
    switch (wait.blocking) {
      case Blocking::kFree:
        if (call.api->resource() == pb::RESOURCE_DEVICE_MEMORY) return kFree;
        return call.api->resource() <= pb::RESOURCE_REGISTERED_MEMORY ? kFreeHost : kRelease;
      case Blocking::kLimit:
        return kLimit;
      case Blocking::kPageable:
        return kPageable;
      case Blocking::kBlockingCopy:
        return wait.foreign != nullptr ? kLegacy : site.caller == Owner::kUser ? kOwnStream : kLibraryCopy;
      case Blocking::kModuleLoad:
        return kModuleLoad;
      case Blocking::kFirstLaunch:
        return kFirstLaunch;
      case Blocking::kFullQueue:
        return kFullQueue;
      default:
        return kLibrarySync;
    }
  }

  // A library's "copy, then synchronize" on an idle GPU costs only what the copy costs.
  [[nodiscard]] bool WaitedOnlyForItsOwnCopies(const Wait& wait, const Site& site) const {
    return wait.blocking != Blocking::kFullQueue && wait.kernel == nullptr && site.caller != Owner::kUser &&
           scene_.sites.Of(wait.oldest->call).id == site.id && scene_.sites.Of(wait.newest->call).id == site.id;
  }

  // Why a wait that was long enough is still no warning.
  static std::string_view Excuse(const Cause& cause, const Tally& tally, const Site& site, bool known_operation) {
    if (site.at_exit) return "the process was exiting";
    if (!site.own) return "none of your code was on the stack";
    if (!site.installed()) return {};
    const bool reads_back =
        &cause == &kLibrarySync || &cause == &kLibraryCopy || &cause == &kPageable || &cause == &kLegacy;
    // A framework frees and regrows its buffers while it warms up, but empties its cache because it was told to.
    const bool warm_up = site.python && !known_operation && !reads_back && tally.waits == 1;
    const bool one_off = site.set_up || &cause == &kModuleLoad || &cause == &kFirstLaunch || warm_up;
    return one_off ? "this is installed code's one-off set-up" : "";
  }

  [[nodiscard]] Finding Describe(const Cause& cause, const Tally& tally) const {
    const Site& site = scene_.sites.Of(tally.call);
    Finding finding = Blame(scene_, Kind::kHiddenSync, Severity::kNote, tally.call);
    finding.cause = cause.name;
    finding.waited_ns = tally.waited_ns;
    finding.kernel = KernelName(scene_, tally.kernel);
    finding.advice = cause.cure;
    std::string subject = finding.api;
    if (site.caller != Owner::kUser && !site.python && !site.entry.empty())
      subject += " inside " + BareName(site.entry);
    const auto* operation = site.installed()
                                ? libraries::FindOperation(scene_.sites.FramesBelowSite(tally.call), site.frame.source)
                                : nullptr;
    if (operation != nullptr && &cause != &kModuleLoad && &cause != &kFirstLaunch && &cause != &kFullQueue) {
      subject = Format("{} ({})", operation->words, finding.api);
      finding.advice = operation->cure;
    }
    if (operation == nullptr || (&cause != &kLibrarySync && &cause != &kLibraryCopy))
      finding.evidence.emplace_back(cause.why);

    if (tally.waits == 0) {
      finding.count = tally.calls;
      finding.message = tally.unproven_ns >= scene_.options.sync_warning_ns
                            ? Format("{} took {} and may have waited for work that had no progress marker", subject,
                                     Duration(tally.unproven_ns))
                            : Format("{} can block, but {} ({})", subject,
                                     tally.own_copies ? "waited only for its own copies" : "had nothing to wait for",
                                     Count(tally.calls, "call"));
      return finding;
    }
    finding.count = tally.waits;
    finding.tests = tally.tests;
    finding.message = Format("{} made the host wait {}, for {}{}", subject, Times(tally.waits),
                             Duration(tally.waited_ns), tally.waits > 1 ? " in all" : "");
    finding.evidence.push_back(
        Format("{} for {} from {}, on {}",
               tally.waits > 1 ? Format("the longest wait, {}, was", Duration(tally.longest_ns)) : "it waited",
               WorkName(scene_, tally.awaited), At(scene_, tally.awaited.call), tally.stream));
    finding.related.push_back(Relate(scene_, "waited-for", tally.awaited.call, tally.awaited.kernel));
    if (cause.harmless || tally.waited_ns < scene_.options.sync_warning_ns) return finding;
    if (const std::string_view excuse = Excuse(cause, tally, site, operation != nullptr); !excuse.empty()) {
      finding.evidence.emplace_back(excuse);
    } else {
      finding.severity = Severity::kWarning;
    }
    return finding;
  }

  std::map<std::pair<uint32_t, const pb::Api*>, Sync> syncs_;
  std::map<std::tuple<uint32_t, const pb::Api*, const Cause*>, Tally> tallies_;
};

}  // namespace

std::unique_ptr<Check> CheckHiddenSyncs(const Scene& scene) { return std::make_unique<HiddenSyncs>(scene); }

}  // namespace culprit
