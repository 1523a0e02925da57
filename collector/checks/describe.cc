#include "collector/checks/describe.h"

#include <algorithm>

#include "collector/report/wording.h"
#include "collector/symbols/elf_file.h"
#include "shim/protocol/error_names.h"

namespace culprit {
namespace {

constexpr size_t kMaxTests = 20000;
constexpr size_t kMaxRunningShown = 8;

template <typename Table>
std::string_view FindName(const Table& table, uint32_t code) {
  for (const auto& entry : table) {
    if (entry.code == code) return entry.name;
  }
  return {};
}

// CUDA 12 refuses a bad launch before anything has named its kernel, but nvcc's stub for it carries the mangled name.
std::string KernelOf(const Scene& scene, const Work& work) {
  if (work.kernel != 0 || work.call.op() != pb::OP_LAUNCH) return KernelName(scene, work.kernel);
  constexpr std::string_view kStub = "__device_stub_";
  for (const Frame& frame : scene.sites.FramesBelowSite(work.call)) {
    if (frame.function.starts_with(kStub)) return Demangle(BareName(frame.function).substr(kStub.size()));
  }
  return {};
}

}  // namespace

Finding Blame(const Scene& scene, Kind kind, Severity severity, const CallRef& call) {
  const Site& site = scene.sites.Of(call);
  const pb::Process& process = scene.definitions.process;
  Finding finding{kind, severity};
  finding.api = call.api->name();
  finding.site = site.frame;
  finding.site_key = site.key;
  finding.stack = scene.sites.Stack(call);
  finding.thread = call.tid;
  finding.call = call.number;
  finding.time_ns = call.entered - process.monotonic_ns() + process.realtime_ns();
  for (const Range* range = call.range.get(); range != nullptr; range = range->outer.get()) {
    finding.ranges.insert(finding.ranges.begin(), range->name);
  }
  AddTest(site, finding.tests);
  if (!site.backward_operator.empty()) finding.evidence.push_back("in the backward pass, in " + site.backward_operator);
  return finding;
}

Finding Blame(const Scene& scene, Kind kind, Severity severity, const Work& work) {
  Finding finding = Blame(scene, kind, severity, work.call);
  finding.kernel = KernelOf(scene, work);
  if (work.call.op() == pb::OP_LAUNCH || work.call.op() == pb::OP_ADD_NODE) {
    const auto& shape = work.shape;
    finding.launch = {{shape[0], shape[1], shape[2]}, {shape[3], shape[4], shape[5]}, shape[6], work.stream};
  }
  return finding;
}

Related Relate(const Scene& scene, std::string_view role, const CallRef& call, uint32_t kernel) {
  return {std::string(role), call.api->name(), KernelName(scene, kernel), scene.sites.Of(call).frame, call.number};
}

void AddTest(const Site& site, std::vector<std::string>& tests) {
  if (site.test.empty() || tests.size() >= kMaxTests ||
      std::find(tests.rbegin(), tests.rend(), site.test) != tests.rend())
    return;
  tests.push_back(site.test);
}

std::string KernelName(const Scene& scene, uint32_t kernel) {
  return kernel != 0 ? Demangle(scene.definitions.Kernel(kernel).name()) : "";
}

std::string WorkName(const Scene& scene, const Work& work) {
  const std::string kernel = KernelOf(scene, work);
  return kernel.empty() ? work.call.api->name() : ShortName(kernel);
}

std::string StreamName(const Scene& scene, uint32_t stream) {
  const pb::Stream& definition = scene.definitions.Stream(stream);
  if (definition.kind() == pb::STREAM_KIND_CAPTURE) return Format("a capture of stream {}", definition.parent());
  if (definition.kind() == pb::STREAM_KIND_LEGACY) return Format("stream {} (the default stream)", stream);
  if (definition.kind() == pb::STREAM_KIND_PER_THREAD) return Format("stream {} (a thread's default stream)", stream);
  const Stream* known = scene.state.streams().Find(stream);
  if (known == nullptr || !known->creation) return Format("stream {}", stream);
  return Format("stream {} (created at {})", stream, At(scene, *known->creation));
}

std::string At(const Scene& scene, const CallRef& call) { return Place(scene.sites.Of(call).frame); }

std::string CallAt(const Scene& scene, const CallRef& call) {
  return Format("{} at {}", call.api->name(), At(scene, call));
}

std::string ErrorName(uint32_t code, bool driver) {
  const std::string_view name =
      driver ? FindName(protocol::kDriverErrors, code) : FindName(protocol::kRuntimeErrors, code);
  return name.empty() ? Format("error {}", code) : std::string(name);
}

std::string ObjectName(const Object& object) {
  std::string name(ResourceName(object.resource));
  std::ranges::replace(name, '-', ' ');
  if (name.ends_with("memory")) return object.bytes != 0 ? Format("{} of {}", Bytes(object.bytes), name) : name;
  if (object.resource == pb::RESOURCE_GRAPH_EXEC) name = "executable graph";
  return (std::string_view("aei").find(name.front()) != std::string_view::npos ? "an " : "a ") + name;
}

StreamStatus Status(const Scene& scene, const Frontier& frontier) {
  StreamStatus status{
      frontier.stream->id, StreamName(scene, frontier.stream->id), frontier.finished, {}, frontier.not_started};
  for (const Work* work : frontier.running) {
    if (status.running.size() < kMaxRunningShown)
      status.running.push_back(Relate(scene, "running", work->call, work->kernel));
  }
  return status;
}

bool IsAskedFor(const Site& site) { return site.caller == Owner::kUser || site.names_a_wait; }

}  // namespace culprit
