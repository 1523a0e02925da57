#include "collector/evidence/blame.h"

#include <algorithm>

#include "collector/evidence/test_names.h"
#include "collector/names/signature.h"
#include "collector/report/text.h"
#include "collector/symbols/libraries.h"
#include "shim/protocol/error_names.h"

namespace culprit {
namespace {

constexpr size_t kMaxRunningShown = 8;

template <typename Table>
std::string_view FindName(const Table& table, uint32_t code) {
  for (const auto& entry : table) {
    if (entry.code == code) return entry.name;
  }
  return {};
}

std::string KernelSymbol(const ProcessModel& model, uint32_t kernel) {
  return kernel != 0 ? model.definitions.Kernel(kernel).name() : "";
}

// CUDA 12 refuses a bad launch before anything has named its kernel, but nvcc's stub for it carries the mangled name.
std::string SymbolOf(const ProcessModel& model, const Work& work) {
  if (work.kernel != 0 || work.call.op() != pb::OP_LAUNCH) return KernelSymbol(model, work.kernel);
  constexpr std::string_view kStub = "__device_stub_";
  for (const Frame& frame : model.sites.FramesBelowSite(work.call)) {
    if (frame.function.starts_with(kStub)) return BareName(frame.function).substr(kStub.size());
  }
  return {};
}

}  // namespace

Finding Blame(const ProcessModel& model, Kind kind, Severity severity, const CallRef& call) {
  const Site& site = model.sites.Of(call);
  Finding finding{kind, severity};
  finding.api = call.api->name();
  finding.site = site.frame;
  finding.site_key = site.key;
  finding.stack = model.sites.Stack(call);
  finding.thread = call.tid;
  finding.call = call.number;
  finding.time_ns = EpochNs(model, call.entered);
  for (const Range* range = call.range.get(); range != nullptr; range = range->outer.get()) {
    finding.ranges.insert(finding.ranges.begin(), range->name);
  }
  if (const std::string& test = TestNames::Of(call, model.sites); !test.empty()) finding.tests = {test};
  finding.library_site = site.library;
  finding.native_site = site.native;
  finding.operator_name = site.operator_name;
  if (!site.unclaimed.empty()) finding.facts.set_unclaimed(site.unclaimed);
  if (site.in_other_framework || (site.python && !model.definitions.sources.has_tensors()))
    finding.facts.set_other_framework(true);
  if (site.kokkos != fact::Facts::NO_KOKKOS) finding.facts.set_kokkos(site.kokkos);
  if (site.ByDirective()) finding.facts.set_directive(true);
  const auto name = model.definitions.thread_names.find(call.tid);
  if (name != model.definitions.thread_names.end() && call.tid != model.definitions.process.pid())
    finding.thread_name = name->second;
  if (!site.backward_operator.empty()) finding.facts.set_backward_operator(site.backward_operator);
  return finding;
}

Finding Blame(const ProcessModel& model, Kind kind, Severity severity, const Work& work) {
  Finding finding = Blame(model, kind, severity, work.call);
  NameKernel(SymbolOf(model, work), finding);
  if (work.nature == Nature::kKernel) {
    const auto& shape = work.shape;
    finding.launch = {{shape[0], shape[1], shape[2]}, {shape[3], shape[4], shape[5]}, shape[6], work.stream};
  }
  return finding;
}

Related Relate(const ProcessModel& model, Role role, const CallRef& call, uint32_t kernel) {
  return {role, call.api->name(), KernelName(model, kernel), model.sites.Of(call).frame, call.number};
}

std::string KernelName(const ProcessModel& model, uint32_t kernel) { return Demangle(KernelSymbol(model, kernel)); }

std::optional<std::vector<std::string>> ParametersOf(const ProcessModel& model, uint32_t kernel) {
  if (const numba::Signature* signature = model.definitions.NumbaSignature(kernel)) return signature->types;
  const std::string name = KernelName(model, kernel);
  return numba::IsItsName(name) ? std::nullopt : ParameterTypes(name);
}

void NameKernel(const std::string& symbol, Finding& finding) {
  finding.kernel = Demangle(symbol);
  finding.facts.clear_kernel_symbol();
  constexpr size_t kLongSymbol = 1024;  // suppressions may hold a longer symbol as it is
  if (finding.kernel != symbol && (!symbol.starts_with("_Z") || symbol.size() > kLongSymbol))
    finding.facts.set_kernel_symbol(symbol);
}

void NameKernel(const ProcessModel& model, uint32_t kernel, Finding& finding) {
  NameKernel(KernelSymbol(model, kernel), finding);
}

bool RunsKernel(const ProcessModel& model, const Work& work, std::string_view mangled) {
  return work.kernel != 0 && model.definitions.Kernel(work.kernel).name() == mangled;
}

fact::Mention Mention(const ProcessModel& model, const CallRef& call) {
  fact::Mention mention;
  mention.set_api(call.api->name());
  mention.set_place(Place(model.sites.Of(call).frame));
  return mention;
}

fact::Mention Mention(const ProcessModel& model, const Work& work) {
  fact::Mention mention = Mention(model, work.call);
  mention.set_kernel(Demangle(SymbolOf(model, work)));
  return mention;
}

fact::Stream StreamFact(const ProcessModel& model, uint32_t stream) {
  const StreamDefinition definition = model.definitions.Stream(stream);
  fact::Stream fact;
  fact.set_id(stream);
  fact.set_kind(definition.kind);
  fact.set_parent(definition.parent);
  const Stream* known = model.state.streams().Find(stream);
  if (known != nullptr && known->creation) *fact.mutable_creation() = Mention(model, *known->creation);
  return fact;
}

fact::Object ObjectFact(const ProcessModel& model, const Object& object) {
  fact::Object fact;
  fact.set_resource(object.resource);
  fact.set_bytes(object.bytes);
  if (object.IsBlock()) fact.set_block(true);
  if (object.block_of == Object::Pool::kPyTorch) fact.set_tensor(true);
  *fact.mutable_creation() = Mention(model, object.creation);
  return fact;
}

fact::Object ObjectFact(const ProcessModel& model, const Released& object) {
  fact::Object fact = ObjectFact(model, static_cast<const Object&>(object));
  *fact.mutable_release() = Mention(model, object.release);
  if (object.reclaimed) fact.set_reclaimed(true);
  return fact;
}

bool MayLaunch(const ProcessModel& model, const Work& work) {
  return work.RunsCode() && model.definitions.MayLaunch(work.kernel);
}

uint64_t EpochNs(const ProcessModel& model, uint64_t monotonic_ns) {
  const pb::Process& process = model.definitions.process;
  return monotonic_ns - process.monotonic_ns() + process.realtime_ns();
}

std::string ErrorName(uint32_t code, bool driver) {
  const std::string_view name =
      driver ? FindName(protocol::kDriverErrors, code) : FindName(protocol::kRuntimeErrors, code);
  return name.empty() ? Format("error {}", code) : std::string(name);
}

StreamStatus Status(const ProcessModel& model, const Frontier& frontier) {
  StreamStatus status{StreamFact(model, frontier.stream->id), frontier.finished, {}, frontier.not_started};
  for (const Work* work : frontier.running) {
    if (status.running.size() < kMaxRunningShown)
      status.running.push_back(Relate(model, Role::kRunning, work->call, work->kernel));
  }
  return status;
}

bool WaitedOnlyForItself(const ProcessModel& model, const Wait& wait, const Site& site) {
  return wait.blocking != Blocking::kFullQueue && site.caller != Owner::kUser &&
         model.sites.Of(wait.oldest->call).id == site.id && model.sites.Of(wait.newest->call).id == site.id;
}

// A library's "copy, then synchronize" on an idle GPU costs only what the copy costs.
bool CountsAsWait(const ProcessModel& model, const Wait& wait, const Site& site) {
  return wait.waited && (wait.kernel != nullptr || !WaitedOnlyForItself(model, wait, site));
}

// Launchers are installed code, whoever wrote the kernel. What goes through the runtime is theirs, such as an
// autotuner's clearing of the cache. Behind a decorator, only the line `name[grid](...)` tells.
bool IsOwnKernel(const ProcessModel& model, const Work& work) {
  const Site& site = model.sites.Of(work.call);
  if (work.kernel == 0 || !site.installed()) return work.kernel != 0;
  if (site.launcher != libraries::Launcher::kNone || model.sites.LaunchesCopyOfOwnKernel(work.call))
    return work.call.api->driver();
  const std::string name = KernelName(model, work.kernel);
  return site.own &&
         site.frame.source.find((numba::IsItsName(name) ? LastName(name) : name) + '[') != std::string::npos;
}

// What is compiled while the program runs is launched through the driver.
bool IsPrebuilt(const ProcessModel& model, const Work& work) {
  const Site& site = model.sites.Of(work.call);
  return work.kernel != 0 && (site.in_vendor_function || (site.installed() && !work.call.api->driver()));
}

bool IsGenerated(const ProcessModel& model, const Work& work) {
  return work.kernel != 0 && model.sites.Of(work.call).installed() && !IsPrebuilt(model, work) &&
         std::ranges::any_of(model.sites.FramesBelowSite(work.call), libraries::GeneratesKernels);
}

bool IsOwnTritonLaunch(const ProcessModel& model, const Work& work) {
  if (model.sites.LaunchesCopyOfOwnKernel(work.call)) return true;
  const Site& site = model.sites.Of(work.call);
  return site.own && !site.library &&
         std::ranges::any_of(model.sites.FramesBelowSite(work.call), libraries::LaunchesForTriton);
}

// A directive synchronizes by definition, unless it has nowait or async. So do Kokkos's fences, and its copies and
// reductions that end on the host.
bool IsAskedFor(const Site& site) {
  return site.caller == Owner::kUser || site.names_a_wait || site.ByDirective() ||
         site.kokkos == fact::Facts::KOKKOS_CALL || site.kokkos == fact::Facts::KOKKOS_SCRATCH;
}

}  // namespace culprit
