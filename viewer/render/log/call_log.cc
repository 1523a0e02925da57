#include "viewer/render/log/call_log.h"

#include <algorithm>
#include <utility>

#include "collector/names/signature.h"
#include "collector/report/text.h"
#include "viewer/input/values.h"
#include "viewer/terminal/printable.h"
#include "viewer/wording/call_text.h"
#include "viewer/wording/phrases.h"

namespace culprit {
namespace {

constexpr size_t kLongestName = 200;

bool Allows(const std::vector<uint64_t>& wanted, uint64_t value) {
  return wanted.empty() || std::ranges::find(wanted, value) != wanted.end();
}

bool Allows(const std::vector<std::string>& globs, const std::string& name) {
  return globs.empty() || std::ranges::any_of(globs, [&](const std::string& glob) { return MatchesGlob(glob, name); });
}

// It only asked, and the answer was no error.
bool IsPlainGetter(const Call& call) {
  if (!call.Succeeded() || call.stack.Key() != 0) return false;
  if (call.traits().reads_last_error || call.op() == pb::OP_DESCRIBE_ERROR) return true;
  const std::string& name = call.api->name();
  return call.op() == pb::OP_OTHER &&
         (name.find("Get") != std::string::npos || name.find("IsCapturing") != std::string::npos ||
          name.find("Occupancy") != std::string::npos);
}

std::string Introduction(const pb::Process& process) {
  return Format("# process {}{} on {}: {}", process.pid(),
                process.has_rank() ? Format(", rank {},", process.rank()) : "", process.host(),
                Clipped(CommandLine({process.command().begin(), process.command().end()}), kLongestName));
}

}  // namespace

void CallLog::OnProcessBegin(const ProcessView& /*process*/) {
  introduced_ = false;
  kernel_names_.clear();
}

void CallLog::OnWait(const ProcessView& /*process*/, const Call& /*call*/, const ObservedWait& wait) { wait_ = wait; }

void CallLog::OnCall(const ProcessView& process, const Call& call) {
  const std::optional<ObservedWait> wait = std::exchange(wait_, std::nullopt);
  if (const auto& middle = filter_.around) {
    if (process.index != middle->process || after_middle_ >= filter_.context) return;
    if (call.number == middle->call) {
      for (const Entry& entry : std::exchange(tail_, {})) Write(process, entry.call, entry.wait);
      after_middle_ = 0;
      return Write(process, call, wait);
    }
  }
  if (!Passes(process, call)) return;
  if (after_middle_) {
    ++*after_middle_;
    return Write(process, call, wait);
  }
  if (!filter_.last && !filter_.around) {
    Write(process, call, wait);
    return;
  }
  tail_.push_back({call, wait});
  if (tail_.size() > filter_.last.value_or(filter_.context)) tail_.pop_front();
}

void CallLog::OnProcessEnd(const ProcessView& process) {
  const auto wanted = [&](const char* getter) {
    return filter_.apis.empty() ? filter_.getters : Allows(filter_.apis, getter);
  };
  if (process.definitions.sources.getters_left_out() && !filter_.failed &&
      (wanted("cudaGetDevice") || wanted("cudaGetLastError")))
    lacks_getters_ = true;
  if (filter_.around) tail_.clear();
  for (const Entry& entry : std::exchange(tail_, {})) Write(process, entry.call, entry.wait);
}

bool CallLog::Passes(const ProcessView& process, const Call& call) {
  const pb::Process& identity = process.definitions.process;
  if (!Allows(filter_.pids, identity.pid()) ||
      !Allows(filter_.ranks, identity.has_rank() ? identity.rank() : UINT64_MAX) ||
      !Allows(filter_.threads, call.tid) || !Allows(filter_.streams, call.fields.stream()) ||
      !Allows(filter_.apis, call.api->name()) || (filter_.failed && call.returned && !call.Failed())) {
    return false;
  }
  if (!filter_.getters && filter_.apis.empty() && IsPlainGetter(call)) return false;
  if (filter_.kernels.empty() && filter_.excluded.empty()) return true;
  const std::string& kernel = KernelName(process, call);
  for (const std::string& name : {call.api->name(), kernel, BareName(kernel)}) {
    if (!filter_.excluded.empty() && !name.empty() && Allows(filter_.excluded, name)) return false;
  }
  if (filter_.kernels.empty()) return true;
  return !kernel.empty() && (Allows(filter_.kernels, kernel) || Allows(filter_.kernels, BareName(kernel)));
}

const std::string& CallLog::KernelName(const ProcessView& process, const Call& call) {
  const auto [entry, is_new] = kernel_names_.try_emplace(call.fields.kernel());
  if (is_new) entry->second = Demangle(process.definitions.Kernel(call.fields.kernel()).name());
  return entry->second;
}

void CallLog::Write(const ProcessView& process, const Call& call, const std::optional<ObservedWait>& wait) {
  const pb::Process& identity = process.definitions.process;
  progress_.reset();
  if (!std::exchange(introduced_, true)) page_.Verbatim(Introduction(identity), Tone::kStrong);
  const auto seconds = static_cast<double>(static_cast<int64_t>(call.entered - identity.monotonic_ns())) / 1e9;
  std::string line = Format("{:>6} {:11.6f} [{}] {}({}) ", call.number, seconds, call.tid, call.api->name(),
                            ArgumentsText(call, Clipped(ShortName(KernelName(process, call)), kLongestName)));
  line += call.returned ? Format("= {} <{}>", ResultName(call), Duration(call.Took())) : "= ? <unfinished>";
  if (wait) line += Format(" {} {}", wait->hidden ? "hidden wait" : "waited", Duration(wait->waited_ns));
  if (wait && wait->work_call != 0) line += Format(" for call {}", wait->work_call);
  if (call.range) line += Format(" in \"{}\"", Clipped(call.range->name, kLongestName));
  if (call.stack.Key() != 0) line += " at " + Place(process.sites.Of(call).frame);
  if (filter_.around && call.number == filter_.around->call) line += "  <== the finding";
  page_.Verbatim(line, !call.returned || (wait && wait->hidden) ? Tone::kWarning
                       : call.Failed()                          ? Tone::kError
                                                                : Tone::kPlain);
  ++written_;
  if (!stacks_) return;
  for (const Frame& frame : process.sites.Stack(call)) page_.Verbatim("         > " + Location(frame), Tone::kFaint);
}

}  // namespace culprit
