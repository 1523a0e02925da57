// Calls that made the host wait although the user's code asked for no wait, and the sum of those it did ask for.
#include <algorithm>
#include <map>
#include <optional>
#include <tuple>

#include "collector/checks/check.h"
#include "collector/evidence/test_names.h"
#include "collector/symbols/libraries.h"
#include "collector/symbols/operations.h"

namespace culprit {
namespace {

using Facts = fact::HiddenSync;
using Cause = Facts::Cause;

// As `cause` in the JSON, by Cause.
constexpr std::array<std::string_view, Facts::Cause_ARRAYSIZE> kCauseNames = {
    "free",         "free",        "free",         "limit",      "pageable-memory", "legacy-stream", "blocking-copy",
    "library-sync", "module-load", "first-launch", "full-queue", "library-sync",    "library-sync"};

constexpr uint64_t kSlightWorkNs = 50'000;  // the most that a slight wait takes on a GPU of its own

class HiddenSyncs : public Check {
 public:
  using Check::Check;

  void OnExit(const Call& call) override {
    const Wait& wait = model_.state.wait();
    if (wait.blocking == Blocking::kNever || !call.Succeeded()) return;
    const bool first_use = wait.blocking == Blocking::kModuleLoad || wait.blocking == Blocking::kFirstLaunch;
    if (first_use && !wait.waited && !(wait.unproven && HasSparseMarkers(model_))) return;
    const Site& site = model_.sites.Of(call);
    if (call.IsSync() && IsAskedFor(site)) {
      AskedFor& sync = syncs_.try_emplace({site.id, call.api}, &site).first->second;
      ++sync.count;
      sync.waited_ns += call.Took();
      return;
    }

    const Cause cause = CauseOf(call, wait, site);
    Tally& tally = tallies_[{site.part, call.api, cause}];
    if (tally.calls++ == 0) tally.call = call;
    if (wait.unproven) tally.unproven_ns += call.Took();
    tally.unproven_foreign = tally.unproven_foreign || wait.unproven_foreign;
    tally.own_copies = tally.own_copies || wait.waited;
    tally.pageable = tally.pageable || wait.blocking == Blocking::kPageable;
    if (!CountsAsWait(model_, wait, site)) return;
    ++tally.waits;
    tally.repeated_launches += wait.repeated_launch ? 1 : 0;
    tally.for_own_work += (!site.python || site.in_library_routine) && WaitedOnlyForItself(model_, wait, site) ? 1 : 0;
    tally.slight += IsSlight(wait) ? 1 : 0;
    tally.waited_ns += wait.ns;
    tally.tests.Add(call, model_.sites);
    if (tally.waits > 1 && wait.ns <= tally.longest_ns) return;
    tally.longest_ns = wait.ns;
    tally.call = call;
    tally.kernel = call.fields.kernel();
    tally.awaited = *(cause == Facts::LEGACY_STREAM ? wait.foreign
                      : wait.kernel != nullptr      ? wait.kernel
                                                    : wait.newest);
    tally.stream = StreamFact(model_, tally.awaited.stream);
  }

  void Conclude(const Outcome& /*outcome*/, Report& report) const override {
    for (const auto& [key, sync] : syncs_)
      report.syncs.push_back({key.second->name(), sync.site->frame, sync.site->key, sync.count, sync.waited_ns});
    std::map<std::pair<uint32_t, const pb::Api*>, uint64_t> idle;
    for (const auto& [key, gap] : model_.state.gpu_times().IdleAfterWaits())
      idle[{model_.sites.Of(gap.wait).part, gap.wait.api}] += gap.ns;
    uint64_t unproven = 0;
    for (const auto& [key, tally] : tallies_) {
      Finding& finding = report.findings.emplace_back(Describe(std::get<2>(key), tally));
      if (MayHideAWarning(std::get<2>(key), tally, finding)) unproven += tally.calls - tally.waits;
      const auto gap = idle.find({std::get<0>(key), std::get<1>(key)});
      if (gap == idle.end() || tally.waits == 0) continue;
      finding.gpu_idle_ns = gap->second;
      idle.erase(gap);
    }
    if (unproven != 0)
      report.caveats.push_back({.type = Caveat::Type::kUnprovenWaits, .count = unproven, .blinds = Kind::kHiddenSync});
  }

 private:
  struct AskedFor {
    explicit AskedFor(const Site* at) : site(at) {}

    const Site* site;
    uint64_t count = 0;
    uint64_t waited_ns = 0;
  };

  struct Tally {
    CallRef call;  // the one that waited longest
    uint32_t kernel = 0;
    Work awaited;
    fact::Stream stream;
    uint64_t calls = 0;
    uint64_t waits = 0;
    uint64_t repeated_launches = 0;  // these three among the waits
    uint64_t for_own_work = 0;
    uint64_t slight = 0;
    uint64_t waited_ns = 0;
    uint64_t longest_ns = 0;
    uint64_t unproven_ns = 0;
    bool unproven_foreign = false;
    bool pageable = false;
    bool own_copies = false;  // only meaningful without other waits
    TestNames tests;
  };

  bool IsSlight(const Wait& wait) {
    return wait.slight && std::ranges::all_of(wait.small_kernels, [&](uint32_t kernel) {
             const auto [known, is_new] = elementwise_.try_emplace(kernel);
             if (is_new) known->second = libraries::IsElementwise(KernelName(model_, kernel));
             return known->second;
           });
  }

  static Cause CauseOf(const Call& call, const Wait& wait, const Site& site) {
    switch (wait.blocking) {
      case Blocking::kFree:
        if (call.api->resource() == pb::RESOURCE_DEVICE_MEMORY) return Facts::FREE;
        return TraitsOf(call.api->resource()).host_memory ? Facts::FREE_HOST : Facts::RELEASE;
      case Blocking::kLimit:
        return Facts::LIMIT;
      case Blocking::kPageable:
        return site.caller == Owner::kUser ? Facts::PAGEABLE : Facts::LIBRARY_COPY;
      case Blocking::kBlockingCopy:
        return wait.foreign != nullptr       ? Facts::LEGACY_STREAM
               : site.caller == Owner::kUser ? Facts::OWN_STREAM
                                             : Facts::LIBRARY_COPY;
      case Blocking::kModuleLoad:
        return Facts::MODULE_LOAD;
      case Blocking::kFirstLaunch:
        return Facts::FIRST_LAUNCH;
      case Blocking::kFullQueue:
        return Facts::FULL_QUEUE;
      default:
        return site.timing ? Facts::TIMING : Facts::LIBRARY_SYNC;
    }
  }

  static bool ReadsBack(Cause cause) {
    return cause == Facts::LIBRARY_SYNC || cause == Facts::LIBRARY_COPY || cause == Facts::PAGEABLE ||
           cause == Facts::LEGACY_STREAM;
  }

  // Why a wait that was long enough is still no warning.
  static std::optional<Facts::Excuse> Excuse(Cause cause, const Tally& tally, const Site& site, bool known_operation) {
    if (site.at_exit) return Facts::AT_EXIT;
    if (!site.own) return Facts::NO_OWN_CODE;
    const bool first_use = cause == Facts::MODULE_LOAD || cause == Facts::FIRST_LAUNCH;
    if (tally.waits != 0) {
      if (tally.repeated_launches == tally.waits) return Facts::LAUNCHED_BEFORE;
      if (tally.for_own_work == tally.waits && !site.set_up) return Facts::OWN_WORK;
      if (first_use && tally.waits == 1 && tally.awaited.nature == Nature::kTransfer && !site.installed())
        return Facts::ONE_TRANSFER;
    }
    if (!site.installed()) return std::nullopt;
    // A framework frees and regrows its buffers while it warms up, but empties its cache because it was told to.
    const bool warm_up = site.python && !known_operation && !ReadsBack(cause) && tally.waits == 1;
    const bool one_off = site.set_up || first_use || warm_up;
    return one_off ? std::optional(Facts::SET_UP) : std::nullopt;
  }

  [[nodiscard]] uint64_t Threshold() const {
    constexpr uint64_t kLeastShare = 100;
    return std::max(options_.sync_warning_ns,
                    options_.sync_threshold_given ? 0 : model_.state.working_ns() / kLeastShare);
  }

  static bool IsHarmless(Cause cause) {
    return cause == Facts::OWN_STREAM || cause == Facts::FULL_QUEUE || cause == Facts::TIMING;
  }

  // Whether markers that were left out may be all that keeps it from being one.
  [[nodiscard]] bool MayHideAWarning(Cause cause, const Tally& tally, const Finding& finding) const {
    const bool harmless = IsHarmless(cause) && !tally.unproven_foreign;
    if (!HasSparseMarkers(model_) || finding.severity != Severity::kNote || harmless || tally.unproven_ns == 0)
      return false;
    const auto may_warn = [&](const Tally& proven) {
      return proven.waited_ns + tally.unproven_ns >= Threshold() &&
             !Excuse(cause, proven, model_.sites.Of(tally.call), finding.facts.hidden_sync().has_operation());
    };
    // What excuses the proven waits says nothing of the others, so those are also judged alone.
    return may_warn(tally) || may_warn(Tally{});
  }

  void NameOperation(const CallRef& call, Facts& facts) const {
    const bool reads = ReadsBack(facts.cause());
    if (!reads && facts.cause() != Facts::FREE && facts.cause() != Facts::RELEASE) return;
    const Site& site = model_.sites.Of(call);
    const std::vector<Frame> frames = model_.sites.FramesBelowSite(call);
    const std::string_view reader = reads ? libraries::HiddenReader(frames, site.operator_name) : "";
    const auto* operation = reads ? libraries::FindReading(frames, site.frame.source, reader)
                                  : libraries::FindFreeing(frames, site.frame.source);
    if (operation != nullptr) {
      facts.set_framework(std::string(operation->framework));
      facts.set_operation(std::string(operation->name));
    } else if (!reader.empty()) {
      facts.set_in_operator(true);
      if (reader != site.operator_name) facts.set_reader(std::string(reader));
    }
  }

  [[nodiscard]] Finding Describe(Cause cause, const Tally& tally) const {
    const Site& site = model_.sites.Of(tally.call);
    Finding finding = Blame(model_, Kind::kHiddenSync, Severity::kNote, tally.call);
    finding.cause = kCauseNames[cause];
    finding.waited_ns = tally.waited_ns;
    NameKernel(model_, tally.kernel, finding);
    Facts& facts = *finding.facts.mutable_hidden_sync();
    facts.set_cause(cause);
    facts.set_waits(tally.waits);
    DescribeCaller(site, facts);
    facts.set_pageable(tally.pageable);
    if (cause == Facts::LIBRARY_SYNC && tally.call.op() == pb::OP_SYNC_CONTEXT) facts.set_whole_device(true);
    finding.calls = tally.calls;
    finding.run_ns = model_.state.working_ns();
    if (site.installed()) NameOperation(tally.call, facts);

    if (tally.waits == 0) {
      finding.count = tally.calls;
      if (tally.unproven_ns >= options_.sync_warning_ns) facts.set_unproven_ns(tally.unproven_ns);
      facts.set_own_copies(tally.own_copies);
      return finding;
    }
    finding.count = tally.waits;
    finding.tests = tally.tests.list();
    Facts::Wait& longest = *facts.mutable_longest();
    longest.set_ns(tally.longest_ns);
    *longest.mutable_work() = Mention(model_, tally.awaited);
    *longest.mutable_stream() = tally.stream;
    finding.related.push_back(Relate(model_, Role::kWaitedFor, tally.awaited.call, tally.awaited.kernel));
    if (IsHarmless(cause) || tally.waited_ns < options_.sync_warning_ns) return finding;
    if (model_.definitions.sources.has_words_withdrawn()) return finding;
    if (const auto excuse = Excuse(cause, tally, site, facts.has_operation())) {
      facts.set_excuse(*excuse);
    } else if (tally.waited_ns < Threshold()) {
      facts.set_excuse(Facts::NEGLIGIBLE);
    } else if (tally.slight == tally.waits && tally.waits * kSlightWorkNs < Threshold() &&
               !options_.sync_threshold_given) {
      facts.set_excuse(Facts::SLIGHT_WORK);
    } else {
      finding.severity = Severity::kWarning;
    }
    return finding;
  }

  std::map<std::pair<uint32_t, const pb::Api*>, AskedFor> syncs_;
  std::map<std::tuple<uint32_t, const pb::Api*, Cause>, Tally> tallies_;
  std::map<uint32_t, bool> elementwise_;  // by kernel
};

}  // namespace

std::unique_ptr<Check> CheckHiddenSyncs(const ProcessModel& model, const AnalysisOptions& options) {
  return std::make_unique<HiddenSyncs>(model, options);
}

}  // namespace culprit
