// SARIF 2.1.0, for annotations on a pull request. Suppressed findings are left out, since GitHub would show them.
#include <algorithm>
#include <cctype>
#include <nlohmann/json.hpp>

#include "collector/report/text.h"
#include "viewer/input/project.h"
#include "viewer/render/renderer.h"
#include "viewer/terminal/printable.h"
#include "viewer/wording/phrases.h"

namespace culprit {
namespace {

using Json = nlohmann::ordered_json;

constexpr const char* kRootName = "SRCROOT";

std::string Uri(const std::string& path) {
  std::string uri;
  for (const char c : path) {
    const bool plain =
        std::isalnum(static_cast<unsigned char>(c)) != 0 || std::string_view("/-._~").find(c) != std::string::npos;
    uri += plain ? std::string(1, c) : Format("%{:02X}", static_cast<unsigned char>(c));
  }
  return uri;
}

// In a message, braces mark placeholders and [text](target) is a link.
Json Message(const std::vector<std::string>& lines) {
  constexpr size_t kLongestLine = 1000;
  std::vector<std::string> escaped;
  for (const std::string& line : lines) {
    const bool like_a_link = line.find("](") != std::string::npos;
    std::string& text = escaped.emplace_back();
    for (const char c : Clipped(Printable(line), kLongestLine)) {
      if (c == '{' || c == '}') text += c;
      if (like_a_link && (c == '[' || c == ']' || c == '\\')) text += '\\';
      text += c;
    }
  }
  return {{"text", Join(escaped, "\n")}};
}

// GitHub refuses a result without a file, so a site without one is placed in its module.
Json LocationJson(const Frame& frame, const std::filesystem::path& root) {
  Frame place = frame;
  if (place.file.empty()) place.file = frame.module.empty() ? "unknown" : frame.module;
  Json artifact;
  if (const std::optional<std::string> path = ProjectPath(place, root)) {
    artifact = {{"uri", Uri(*path)}, {"uriBaseId", kRootName}};
  } else {
    artifact = {{"uri", (place.file.starts_with('/') ? "file://" : "") + Uri(place.file)}};
  }
  Json location = {{"physicalLocation", {{"artifactLocation", artifact}}}};
  if (frame.line != 0) location["physicalLocation"]["region"] = {{"startLine", frame.line}};
  if (!frame.function.empty()) {
    location["logicalLocations"].push_back(
        {{"fullyQualifiedName", Printable(ShortName(frame.function))}, {"kind", "function"}});
  }
  return location;
}

// Only a line of the repository can be annotated.
const Frame& Annotated(const Finding& finding, const std::filesystem::path& root) {
  const auto inside = [&](const Frame& frame) { return frame.own && ProjectPath(frame, root); };
  const auto caller = std::ranges::find_if(finding.stack, inside);
  return inside(finding.site) || caller == finding.stack.end() ? finding.site : *caller;
}

Json Result(const Finding& finding, const Ruling& ruling, const Verdict& verdict) {
  constexpr size_t kTests = 10;
  std::vector<std::string> lines = {finding.message};
  lines.insert(lines.end(), finding.evidence.begin(), finding.evidence.end());
  if (!finding.tied.empty()) lines.push_back("equally suspect: " + Sample(CallsAt(finding.tied), kTests));
  if (!finding.tests.empty()) lines.push_back("in " + Sample(finding.tests, kTests));
  if (!finding.advice.empty()) lines.push_back("next: " + finding.advice);

  Json result = {{"ruleId", Name(finding.kind)},
                 {"ruleIndex", static_cast<size_t>(finding.kind)},
                 {"level", Name(finding.severity)},
                 {"message", Message(lines)},
                 {"locations", Json::array({LocationJson(Annotated(finding, verdict.root), verdict.root)})},
                 {"partialFingerprints", {{"culprit/v1", ruling.fingerprint}}},
                 {"occurrenceCount", std::max<uint64_t>(finding.count, 1)},
                 {"properties", {{"api", finding.api}, {"failsJob", ruling.fails}}}};
  if (!verdict.baseline_file.empty())
    result["baselineState"] = ruling.known ? "unchanged" : ruling.before ? "updated" : "new";
  const auto relate = [&](const Frame& site, const std::string& text) {
    Json location = LocationJson(site, verdict.root);
    location["id"] = result["relatedLocations"].size() + 1;
    location["message"] = Message({text});
    result["relatedLocations"].push_back(std::move(location));
  };
  for (const Related& related : finding.related)
    relate(related.site, Format("{}: {}", Name(related.role), CallAt(related.api, related.kernel, related.site)));
  if (finding.device_site && finding.device_site->site.line != 0) relate(finding.device_site->site, "on the GPU");
  for (const Frame& frame : finding.stack) {
    result["stacks"][0]["frames"].push_back({{"location", LocationJson(frame, verdict.root)}});
  }
  return result;
}

Json Driver() {
  Json rules = Json::array();
  for (size_t kind = 0; kind < kKindNames.size(); ++kind) {
    const Json meaning = {{"text", Meaning(static_cast<Kind>(kind))}};
    rules.push_back(
        {{"id", kKindNames[kind]}, {"shortDescription", meaning}, {"fullDescription", meaning}, {"help", meaning}});
  }
  return {{"name", "culprit"}, {"semanticVersion", CULPRIT_VERSION}, {"rules", std::move(rules)}};
}

Json Invocation(const Verdict& verdict) {
  Json invocation = {{"executionSuccessful", verdict.report.complete() || verdict.excused}};
  for (const std::string& caveat : Texts(verdict.report.caveats)) {
    invocation["toolExecutionNotifications"].push_back({{"level", "error"}, {"message", Message({caveat})}});
  }
  for (const UnusedSuppression& unused : verdict.unused) {
    invocation["toolConfigurationNotifications"].push_back(
        {{"level", verdict.unused_fails ? "error" : "warning"},
         {"message", Message({"unused suppression: " + unused.reason})},
         {"locations", Json::array({LocationJson({.file = unused.file, .line = unused.line}, verdict.root)})}});
  }
  return invocation;
}

class SarifRenderer final : public Renderer {
 public:
  void Write(const Verdict& verdict, const Presentation& presentation, std::ostream& out) override {
    Json run = {{"tool", {{"driver", Driver()}}},
                {"originalUriBaseIds", {{kRootName, {{"uri", "file://" + Uri((verdict.root / "").string())}}}}},
                {"invocations", Json::array({Invocation(verdict)})},
                {"results", Json::array()}};
    for (size_t i = 0; i < verdict.rulings.size(); ++i) {
      const Finding& finding = verdict.report.findings[i];
      if (finding.severity == Severity::kNote && !presentation.notes && !verdict.rulings[i].fails) continue;
      run["results"].push_back(Result(finding, verdict.rulings[i], verdict));
    }
    const Json document = {{"$schema", "https://json.schemastore.org/sarif-2.1.0.json"},
                           {"version", "2.1.0"},
                           {"runs", Json::array({std::move(run)})}};
    out << document.dump(2, ' ', true, Json::error_handler_t::replace) << '\n';
  }
};

}  // namespace

std::unique_ptr<Renderer> MakeSarifRenderer() { return std::make_unique<SarifRenderer>(); }

}  // namespace culprit
