#include "viewer/render/text/finding_text.h"

#include <algorithm>
#include <map>
#include <set>
#include <span>

#include "collector/report/text.h"
#include "viewer/wording/headline.h"
#include "viewer/wording/phrases.h"

namespace culprit {
namespace {

constexpr std::string_view kIndent = "   ";
constexpr size_t kFewItems = 5;

void WriteSite(Page& page, const Frame& site, const std::string& detail) {
  page.Labelled(Tone::kAccent, "  --> ", Location(site) + detail);
  if (!site.source.empty()) page.Row(Tone::kAccent, Format("{:>5} | ", site.line), "  " + Trim(site.source));
}

void WriteDeviceSite(Page& page, const DeviceSite& device) {
  std::string detail = ", on the GPU";
  for (const auto& [name, index] :
       {std::pair("block", device.block), std::pair("in the warp of thread", device.thread)}) {
    if (index) detail += Format(", {} ({}, {}, {})", name, (*index)[0], (*index)[1], (*index)[2]);
  }
  WriteSite(page, device.site, detail);
}

// Each line once, and none above the others.
void WriteTied(Page& page, const Finding& finding, size_t most) {
  std::vector<const Related*> lines;
  std::map<std::pair<Role, std::string>, std::map<std::string, uint64_t>> work_at;
  for (const Related& equal : finding.tied) {
    auto& work = work_at[{equal.role, Place(equal.site)}];
    if (work.empty()) lines.push_back(&equal);
    ++work[equal.kernel.empty() ? equal.api : ShortName(equal.kernel)];
  }
  for (const Related* line : std::span(lines).first(std::min(lines.size(), most))) {
    std::vector<std::string> names;
    for (const auto& [name, times] : work_at[{line->role, Place(line->site)}])
      names.push_back(times > 1 ? Format("{} ({})", name, Times(times)) : name);
    WriteSite(page, line->site,
              Format(": {}{}", line->role == Role::kCaptured ? "captured " : "", Sample(names, most)));
  }
  if (lines.size() > most) page.Paragraph(kIndent, "and " + Count(lines.size() - most, "more line"));
}

void WriteRelated(Page& page, const Finding& finding, size_t most) {
  std::map<std::string_view, std::vector<std::string>> by_role;
  std::set<std::pair<Role, std::string>> shown;
  for (const Related& related : finding.related) {
    std::string call = CallAt(related.api, related.kernel, related.site);
    if (!related.mentioned && shown.emplace(related.role, call).second)
      by_role[Name(related.role)].push_back(std::move(call));
  }
  for (const auto& [role, calls] : by_role) {
    std::string words(role);
    std::ranges::replace(words, '-', ' ');
    page.Paragraph(kIndent, Format("{}: {}", words, Sample(calls, most)));
  }
}

// A site inside a small wrapper says little without the lines that called it.
void WriteCallers(Page& page, const Finding& finding) {
  constexpr size_t kCallers = 3;
  const auto is_site = [&](const Frame& frame) { return Place(frame) == Place(finding.site); };
  std::vector<std::string> callers;
  for (auto frame = std::ranges::find_if(finding.stack, is_site); frame != finding.stack.end(); ++frame) {
    if (!frame->own || is_site(*frame) ||
        (frame->line == 0 && (frame->function.empty() || frame->function == "_start"))) {
      continue;
    }
    if (callers.size() < kCallers) callers.push_back(frame->line != 0 ? Place(*frame) : Location(*frame));
  }
  if (!callers.empty()) page.Paragraph(kIndent, "called from " + Join(callers, ", from "), Tone::kFaint);
}

void WriteStack(Page& page, const std::vector<Frame>& stack) {
  for (size_t depth = 0; depth < stack.size(); ++depth) {
    page.Paragraph(Format("{}#{:<3}", kIndent, depth), Location(stack[depth]),
                   stack[depth].own ? Tone::kPlain : Tone::kFaint);
  }
}

void WriteContext(Page& page, const Report& report, const Finding& finding, size_t most) {
  if (!finding.ranges.empty()) page.Paragraph(kIndent, "in range " + Join(finding.ranges, " > "));
  if (!finding.tests.empty()) {
    page.Paragraph(kIndent, (finding.tests.size() == 1 ? "in test " : "in tests ") + Sample(finding.tests, most));
  }
  const auto uses_cuda = [](const ProcessSummary& process) { return process.calls != 0; };
  if (!finding.processes.empty() && std::ranges::count_if(report.processes, uses_cuda) > 1) {
    page.Paragraph(kIndent, "in " + NameProcesses(report, finding.processes));
  }
}

}  // namespace

std::string Heading(const Finding& finding) { return Format("{}[{}]: ", Name(finding.severity), Name(finding.kind)); }

void WriteFinding(Page& page, const Report& report, const Finding& finding, bool verbose) {
  const size_t most = verbose ? SIZE_MAX : kFewItems;
  page.Labelled(ToneOf(finding.severity), Heading(finding), finding.message, Tone::kStrong);
  // Without a line, the call's number is what finds it again in `culprit log`.
  const bool among_equals = finding.IsAmongEquals();
  if (!among_equals && (finding.call != 0 || !finding.device_site)) {  // a dump alone has no host site
    WriteSite(page, finding.site, finding.site.line == 0 && finding.call != 0 ? Format(", call {}", finding.call) : "");
  }
  if (finding.native_site && !among_equals) WriteSite(page, *finding.native_site, "");
  WriteTied(page, finding, most);
  if (finding.device_site) WriteDeviceSite(page, *finding.device_site);
  if (finding.launch && !finding.launch_mentioned) {
    page.Paragraph(kIndent, Format("{}, stream {}", Shape(*finding.launch), finding.launch->stream));
  }
  for (const std::string& line : finding.evidence) page.Paragraph(kIndent, line);
  WriteRelated(page, finding, most);
  if (verbose) {
    for (const std::string& line : finding.details) page.Paragraph(kIndent, line);
    for (const StreamStatus& stream : finding.streams) page.Paragraph(kIndent, StreamLine(stream));
  }
  WriteContext(page, report, finding, most);
  if (verbose) {
    WriteStack(page, finding.stack);
  } else if (!among_equals) {
    WriteCallers(page, finding);
  }
  if (!finding.advice.empty()) page.Labelled(Tone::kGood, "   next: ", finding.advice);
}

void WriteFindingRow(Page& page, const Finding& finding) {
  page.Row(ToneOf(finding.severity), Heading(finding), Format("{}: {}", Place(finding.site), finding.message));
}

}  // namespace culprit
