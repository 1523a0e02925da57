#include "viewer/gate/baseline.h"

#include <algorithm>
#include <csignal>
#include <nlohmann/json.hpp>
#include <tuple>

#include "collector/report/text.h"
#include "viewer/gate/identity.h"
#include "viewer/input/project.h"
#include "viewer/input/spelling.h"

namespace culprit {
namespace {

using Json = nlohmann::ordered_json;

constexpr const char* kVersionKey = "culprit_baseline";
constexpr int kVersion = 2;  // added callers, code and entries
constexpr int kReportSchema = 1;

constexpr std::array<uint32_t, 5> kCrashSignals = {SIGABRT, SIGSEGV, SIGBUS, SIGILL, SIGFPE};

// Notes change from run to run, and fail no job unless asked to. A short wait is kept because noise can make it a
// warning.
bool IsWorthKeeping(const Finding& finding, const FailOn& fail_on) {
  return finding.severity != Severity::kNote || fail_on.Matches(finding) || finding.waited_ns.value_or(0) != 0;
}

Json Entry(const Finding& finding, const std::filesystem::path& root) {
  const Frame site = DurableSite(finding.site);
  Json entry = {{"kind", Name(finding.kind)}, {"severity", Name(finding.severity)}, {"api", finding.api}};
  if (!finding.resource.empty()) entry["resource"] = finding.resource;
  Json& place = entry["site"] = Json::object();
  if (!site.file.empty()) place = {{"file", ProjectPath(site, root).value_or(site.file)}, {"line", site.line}};
  if (!site.function.empty()) place["function"] = site.function;
  if (!site.source.empty()) place["source"] = site.source;
  if (!site.module.empty()) place["module"] = site.module;
  if (site.file.empty()) place["offset"] = site.offset;
  const std::vector<std::string> code = FunctionsOf(finding.facts.site_code());
  if (!code.empty() && code != std::vector{site.function}) entry["code"] = code;
  if (!finding.facts.entry_code().empty()) entry["entries"] = FunctionsOf(finding.facts.entry_code());
  for (const CallerChain& chain : CallerChains(finding)) {
    entry["callers"].push_back({{"functions", chain.functions}, {"paths", chain.paths}});
  }
  entry["count"] = finding.count;
  if (finding.bytes != 0) entry["bytes"] = finding.bytes;
  if (finding.waited_ns) entry["waited_ns"] = *finding.waited_ns;
  return entry;
}

Finding ReadEntry(const Json& entry) {
  Finding finding;
  finding.kind = static_cast<Kind>(LookUp(entry.at("kind").get<std::string>(), kKindNames, "kind"));
  finding.severity = static_cast<Severity>(LookUp(entry.at("severity").get<std::string>(), kSeverityNames, "severity"));
  finding.api = entry.at("api").get<std::string>();
  finding.resource = entry.value("resource", "");
  finding.message = entry.value("message", finding.api);
  finding.count = entry.value("count", uint64_t{1});
  finding.bytes = entry.value("bytes", uint64_t{0});
  if (entry.contains("waited_ns")) finding.waited_ns = entry.at("waited_ns").get<uint64_t>();
  const Json& site = entry.at("site");
  finding.site = {site.value("function", ""), site.value("file", ""),   site.value("line", 0U),
                  site.value("source", ""),   site.value("module", ""), site.value("offset", uint64_t{0})};
  using Names = std::vector<std::string>;
  for (const std::string& function : entry.value("code", Names()))
    finding.facts.add_site_code()->set_function(function);
  for (const std::string& function : entry.value("entries", Names()))
    finding.facts.add_entry_code()->set_function(function);
  for (const Json& chain : entry.value("callers", std::vector<Json>())) {
    fact::CallPath& path = *finding.facts.mutable_leak()->add_callers();
    for (const std::string& function : chain.at("functions").get<Names>()) path.add_functions(function);
    if (!chain.at("paths").is_number_unsigned()) throw Problem("paths is not a whole number");
    path.set_stands_for(chain.at("paths").get<uint64_t>());
  }
  return finding;
}

// Drops "[json.exception.parse_error.101] ".
std::string_view Cause(const std::exception& error) {
  const std::string_view text = error.what();
  return text.starts_with("[json.") ? text.substr(text.find("] ") + 2) : text;
}

}  // namespace

Report ReadBaseline(const std::filesystem::path& file) {
  std::error_code ignored;
  if (!std::filesystem::exists(file, ignored)) {
    throw Problem(Format("there is no baseline {0}; make it with --write-baseline {0}", file.string()));
  }
  const std::string text = ReadProjectFile(file);
  Report report;
  std::string where;
  try {
    const Json document = Json::parse(text);
    const char* key = document.contains(kVersionKey) ? kVersionKey : "schema";
    if (!document.contains(key) || !document.contains("findings") || !document["findings"].is_array()) {
      throw Problem("this is neither a baseline nor a JSON report");
    }
    if (!document[key].is_number_integer()) throw Problem(Format("{} is not a whole number", key));
    const int newest = document.contains(kVersionKey) ? kVersion : kReportSchema;
    if (const int version = document[key].get<int>(); version > newest) {
      throw Problem(
          Format("it has format {}, but this culprit reads formats up to {}; use a newer culprit", version, newest));
    }
    auto caveats = document.value("caveats", std::vector<std::string>());
    if (caveats.empty() && !document.value("complete", true)) caveats.emplace_back("the report is incomplete");
    for (const std::string& line : caveats) report.caveats.push_back({.detail = line, .text = line});
    for (const Json& entry : document["findings"]) {
      where = Format("finding {}: ", report.findings.size() + 1);
      report.findings.push_back(ReadEntry(entry));
    }
  } catch (const std::exception& error) {
    throw Problem(Format("cannot use {}: {}{}", file.string(), where, Cause(error)));
  }
  return report;
}

std::string WhyNoBaseline(const Report& report, int program_status) {
  constexpr int kSignalledStatus = 128;
  if (!report.complete()) return "the trace is incomplete: " + Join(Texts(report.caveats), "; ");
  if (program_status > kSignalledStatus && program_status <= kSignalledStatus + SIGSYS) {
    return Format("the program was ended by signal {}, so its findings are not all there",
                  program_status - kSignalledStatus);
  }
  const bool any_exited = std::ranges::count(report.processes, Ending::kExited, &ProcessSummary::ending) != 0;
  for (const ProcessSummary& process : report.processes) {
    // Workers are killed, and a death test crashes, on purpose; what started them goes on.
    const bool crashed = process.ending == Ending::kSignalled && std::ranges::count(kCrashSignals, process.status) != 0;
    if (!any_exited || (crashed && program_status != 0)) {
      return Format("process {} was cut short, so its findings are not all there", process.pid);
    }
  }
  return {};
}

std::string BaselineText(const Verdict& verdict, const FailOn& fail_on) {
  const Report& report = verdict.report;
  std::vector<const Finding*> kept;
  for (const Finding& finding : report.findings) {
    if (IsWorthKeeping(finding, fail_on)) kept.push_back(&finding);
  }
  // In the order of the sources, so that the file changes little between versions.
  std::ranges::sort(
      kept, {}, [](const Finding* f) { return std::tie(f->site.file, f->site.line, f->site_key, f->kind, f->api); });
  Json document = {{kVersionKey, kVersion}, {"findings", Json::array()}};
  for (const Finding* finding : kept) document["findings"].push_back(Entry(*finding, verdict.root));
  return document.dump(2, ' ', false, Json::error_handler_t::replace) + '\n';
}

}  // namespace culprit
