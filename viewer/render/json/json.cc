// The JSON report. docs/json.md describes it; keys may be added, and none changes its meaning within a schema number.
#include <nlohmann/json.hpp>

#include "collector/report/text.h"
#include "viewer/render/difference.h"
#include "viewer/render/memory.h"
#include "viewer/render/renderer.h"
#include "viewer/wording/phrases.h"

namespace culprit {
namespace {

using Json = nlohmann::ordered_json;

constexpr int kSchema = 1;

template <typename Item, typename Convert>
Json ListOf(const std::vector<Item>& items, Convert convert) {
  Json list = Json::array();
  for (const Item& item : items) list.push_back(convert(item));
  return list;
}

void SetIfKnown(Json& object, const char* key, const std::string& value) {
  if (!value.empty()) object[key] = value;
}

template <typename Value>
void SetIfKnown(Json& object, const char* key, const std::optional<Value>& value) {
  if (value) object[key] = *value;
}

Json FrameJson(const Frame& frame) {
  Json object = Json::object();
  SetIfKnown(object, "file", frame.file);
  if (frame.line != 0) object["line"] = frame.line;
  SetIfKnown(object, "function", frame.function);
  SetIfKnown(object, "module", frame.module);
  if (!frame.module.empty()) object["offset"] = frame.offset;
  SetIfKnown(object, "source", frame.source);
  object["own"] = frame.own;
  return object;
}

Json RelatedJson(const Related& related) {
  Json object = {{"role", Name(related.role)}, {"api", related.api}};
  SetIfKnown(object, "kernel", related.kernel);
  object["site"] = FrameJson(related.site);
  object["call"] = related.call;
  return object;
}

Json StreamJson(const StreamStatus& stream) {
  return {{"stream", stream.stream.id()},
          {"name", StreamName(stream.stream)},
          {"finished", stream.finished},
          {"running", ListOf(stream.running, RelatedJson)},
          {"not_started", stream.not_started}};
}

Json CallerJson(const CallerChain& chain) {
  return {{"functions", chain.functions}, {"paths", chain.paths}, {"places", chain.places}};
}

Json FindingJson(const Finding& finding) {
  Json object = {{"kind", Name(finding.kind)},
                 {"severity", Name(finding.severity)},
                 {"message", finding.message},
                 {"api", finding.api},
                 {"count", finding.count}};
  SetIfKnown(object, "resource", finding.resource);
  if (!finding.resource.empty() || finding.bytes != 0) object["bytes"] = finding.bytes;
  SetIfKnown(object, "error", finding.error);
  SetIfKnown(object, "cause", finding.cause);
  SetIfKnown(object, "kernel", finding.kernel);
  if (const auto& launch = finding.launch) {
    object["launch"] = {{"grid", launch->grid},
                        {"block", launch->block},
                        {"shared_bytes", launch->shared_bytes},
                        {"stream", launch->stream}};
  }
  SetIfKnown(object, "exact", finding.exact);
  if (!finding.tied.empty()) object["tied"] = ListOf(finding.tied, RelatedJson);
  SetIfKnown(object, "access", finding.access);
  if (finding.address) object["address"] = Format("{:#x}", *finding.address);
  SetIfKnown(object, "waited_ns", finding.waited_ns);
  SetIfKnown(object, "gpu_idle_ns", finding.gpu_idle_ns);
  SetIfKnown(object, "calls", finding.calls);
  SetIfKnown(object, "run_ns", finding.run_ns);
  object["site"] = FrameJson(finding.site);
  object["site_key"] = finding.site_key;
  if (finding.library_site) object["library_site"] = FrameJson(*finding.library_site);
  if (finding.native_site) object["native_site"] = FrameJson(*finding.native_site);
  SetIfKnown(object, "operator", finding.operator_name);
  SetIfKnown(object, "thread_name", finding.thread_name);
  std::vector<std::string> evidence = finding.evidence;
  evidence.insert(evidence.end(), finding.details.begin(), finding.details.end());
  if (finding.kind == Kind::kLeak) object["callers"] = ListOf(CallerChains(finding), CallerJson);
  if (const auto& device = finding.device_site) {
    Json& written = object["device_site"] = {{"site", FrameJson(device->site)}};
    SetIfKnown(written, "block", device->block);
    SetIfKnown(written, "thread", device->thread);
  }
  object.update({{"evidence", evidence},
                 {"advice", finding.advice},
                 {"stack", ListOf(finding.stack, FrameJson)},
                 {"related", ListOf(finding.related, RelatedJson)},
                 {"streams", ListOf(finding.streams, StreamJson)},
                 {"ranges", finding.ranges},
                 {"tests", finding.tests},
                 {"process", finding.process},
                 {"thread", finding.thread},
                 {"call", finding.call},
                 {"time_ns", finding.time_ns},
                 {"processes", finding.processes},
                 {"fatal", finding.fatal}});
  return object;
}

Json SyncJson(const Sync& sync) {
  return {{"api", sync.api},
          {"site", FrameJson(sync.site)},
          {"site_key", sync.site_key},
          {"count", sync.count},
          {"waited_ns", sync.waited_ns}};
}

Json OpenCallJson(const OpenCall& call) {
  Json object = {{"thread", call.thread}, {"api", call.api}, {"site", FrameJson(call.site)}, {"call", call.call}};
  SetIfKnown(object, "kernel", call.kernel);
  SetIfKnown(object, "for_ns", call.for_ns);
  return object;
}

Json GpuJson(const Gpu& gpu) {
  return {
      {"ordinal", gpu.ordinal}, {"name", gpu.name}, {"capability", gpu.capability}, {"memory_bytes", gpu.memory_bytes}};
}

Json ProcessJson(const ProcessSummary& process) {
  Json object = {{"pid", process.pid},
                 {"parent_pid", process.parent_pid},
                 {"command", process.command},
                 {"calls", process.calls},
                 {"lost_records", process.lost_records},
                 {"rotated", process.rotated},
                 {"launches", process.launches},
                 {"host", process.host},
                 {"directory", process.directory},
                 {"ending", kEndingNames[static_cast<size_t>(process.ending)]}};
  if (process.ending == Ending::kExited) object["exit_status"] = process.status;
  if (process.exit_by != ExitBy::kExit) object["exit_by"] = kExitByNames[static_cast<size_t>(process.exit_by)];
  if (process.ending == Ending::kSignalled) object["signal"] = process.status;
  SetIfKnown(object, "rank", process.rank);
  if (process.last_call) object["last_call"] = RelatedJson(*process.last_call);
  if (process.last_call) SetIfKnown(object, "silent_ns", process.silent_ns);
  SetIfKnown(object, "driver_version", process.driver_version);
  SetIfKnown(object, "runtime_version", process.runtime_version);
  object.update({{"sources", process.sources},
                 {"gpus", ListOf(process.gpus, GpuJson)},
                 {"open_calls", ListOf(process.open_calls, OpenCallJson)},
                 {"busy_streams", ListOf(process.busy_streams, StreamJson)}});
  return object;
}

// The little that a baseline keeps of a finding.
Json EarlierJson(const Finding& finding) {
  Json object = {{"kind", Name(finding.kind)}, {"severity", Name(finding.severity)},
                 {"api", finding.api},         {"count", finding.count},
                 {"bytes", finding.bytes},     {"site", FrameJson(finding.site)}};
  SetIfKnown(object, "resource", finding.resource);
  SetIfKnown(object, "waited_ns", finding.waited_ns);
  return object;
}

Json FindingsJson(const Verdict& verdict) {
  Json findings = ListOf(verdict.report.findings, FindingJson);
  for (size_t i = 0; i < findings.size(); ++i) {
    const Ruling& ruling = verdict.rulings[i];
    findings[i].update({{"fingerprint", ruling.fingerprint}, {"fails", ruling.fails}, {"known", ruling.known}});
    if (!ruling.new_callers.empty()) findings[i]["new_callers"] = ListOf(ruling.new_callers, CallerJson);
    if (ruling.before) findings[i]["before"] = EarlierJson(*ruling.before);
  }
  return findings;
}

Json SuppressedJson(const Suppressed& suppressed) {
  Json object = FindingJson(suppressed.finding);
  object["reason"] = suppressed.reason;
  return object;
}

Json UnusedJson(const UnusedSuppression& unused) {
  return {{"file", unused.file}, {"line", unused.line}, {"reason", unused.reason}};
}

Json GateJson(const Verdict& verdict) {
  Json object = {{"fail_on", verdict.fail_on},
                 {"failed", verdict.failed},
                 {"unproven", verdict.unproven},
                 {"unused_suppressions", ListOf(verdict.unused, UnusedJson)},
                 {"unchecked_ranges", verdict.unchecked_ranges},
                 {"gone", ListOf(verdict.gone, EarlierJson)}};
  SetIfKnown(object, "settings", verdict.settings_file);
  SetIfKnown(object, "baseline", verdict.baseline_file);
  return object;
}

Json CommandJson(const LaunchedCommand& command) {
  Json object = {{"command", command.words}};
  SetIfKnown(object, "exit_status", command.status);
  return object;
}

Json MomentJson(const MemoryMoment& moment) {
  const auto line_json = [](const MemoryLine& line) {
    constexpr std::array<std::string_view, 3> kHeldAs = {"allocation", "block", "unseen-pool"};
    Json object = {{"held_as", kHeldAs.at(static_cast<size_t>(line.as))},
                   {"bytes", line.amount.bytes},
                   {"count", line.amount.count}};
    if (line.as != HeldAs::kUnseenPool) object["site"] = FrameJson(line.site);
    return object;
  };
  return {{"time_ns", moment.time_ns},
          {"bytes", moment.bytes},
          {"block_bytes", moment.block_bytes},
          {"reserved_bytes", moment.reserved_bytes},
          {"lines", ListOf(moment.lines, line_json)}};
}

Json MemoryJson(const ProcessMemory& process) {
  const Report& report = process.report;
  const auto gpu_json = [&](const GpuMemory& gpu) {
    const char* const last = report.processes.front().ending == Ending::kRunning ? "now" : "end";
    return Json{{"ordinal", gpu.ordinal}, {"peak", MomentJson(gpu.peak)}, {last, MomentJson(gpu.last)}};
  };
  Json object = ProcessJson(report.processes.front());
  object.update({{"complete", report.complete()},
                 {"caveats", Texts(report.caveats)},
                 {"remarks", Texts(report.remarks)},
                 {"memory", ListOf(process.gpus, gpu_json)}});
  return object;
}

// ASCII only, so that the 8-bit control codes in users' text cannot act on a terminal either.
void Dump(const Json& document, std::ostream& out) {
  out << document.dump(2, ' ', true, Json::error_handler_t::replace) << '\n';
}

class JsonRenderer final : public Renderer {
 public:
  void Write(const Verdict& verdict, const Presentation& /*presentation*/, std::ostream& out) override {
    const Report& report = verdict.report;

    const Json document = {{"schema", kSchema},
                           {"version", CULPRIT_VERSION},
                           {"complete", report.complete()},
                           {"caveats", Texts(report.caveats)},
                           {"saw_cuda", report.saw_cuda()},
                           {"remarks", Texts(report.remarks)},
                           {"checked_ranges", report.checked_ranges},
                           {"traces", report.traces},
                           {"gate", GateJson(verdict)},
                           {"commands", ListOf(report.commands, CommandJson)},
                           {"processes", ListOf(report.processes, ProcessJson)},
                           {"syncs", ListOf(report.syncs, SyncJson)},
                           {"findings", FindingsJson(verdict)},
                           {"suppressed", ListOf(verdict.suppressed, SuppressedJson)}};
    Dump(document, out);
  }
};

}  // namespace

void WriteDifferenceJson(const Difference& difference, std::ostream& out) {
  const Json findings = FindingsJson(difference.after);
  const auto pick = [&](const std::vector<size_t>& indices) {
    return ListOf(indices, [&](size_t index) { return findings[index]; });
  };
  Dump({{"schema", kSchema},
        {"complete", difference.caveats.empty()},
        {"caveats", difference.caveats},
        {"waited_ns", {{"before", difference.waited_before_ns}, {"after", difference.waited_after_ns}}},
        {"new", pick(difference.added)},
        {"fixed", ListOf(difference.fixed, EarlierJson)},
        {"remaining", pick(difference.remaining)}},
       out);
}

void WriteMemoryJson(const std::vector<ProcessMemory>& processes, std::ostream& out) {
  Dump({{"schema", kSchema}, {"processes", ListOf(processes, MemoryJson)}}, out);
}

std::unique_ptr<Renderer> MakeJsonRenderer() { return std::make_unique<JsonRenderer>(); }

}  // namespace culprit
