// The report as one page that needs nothing else.
#include <google/protobuf/stubs/strutil.h>
#include <zlib.h>

#include <nlohmann/json.hpp>
#include <optional>
#include <sstream>

#include "collector/report/text.h"
#include "viewer/render/html/shell.h"
#include "viewer/render/html/timeline_json.h"
#include "viewer/render/renderer.h"
#include "viewer/timeline/recorder.h"
#include "viewer/wording/headline.h"

namespace culprit {
namespace {

// Few enough to load within a second and to draw at every frame.
constexpr uint64_t kCallsInFull = 50'000;

// As base64, no text of the user's can be taken for markup.
std::string Packed(const std::string& text) {
  uLongf size = compressBound(text.size());
  std::string deflated(size, '\0');
  const int status = compress(reinterpret_cast<Bytef*>(deflated.data()), &size,
                              reinterpret_cast<const Bytef*>(text.data()), text.size());
  if (status != Z_OK) throw Problem(Format("cannot compress the page's data: {}", zError(status)));
  deflated.resize(size);
  std::string encoded;
  google::protobuf::Base64Escape(deflated, &encoded);
  return encoded;
}

std::string Escaped(std::string_view text) {
  std::string escaped;
  for (const char c : text) escaped += c == '&' ? "&amp;" : c == '<' ? "&lt;" : std::string(1, c);
  return escaped;
}

std::string Rendered(Renderer& renderer, const Verdict& verdict) {
  std::ostringstream out;
  renderer.Write(verdict, {}, out);
  return std::move(out).str();
}

// The page shows these words, and judges nothing itself.
std::string VerdictJson(const Verdict& verdict) {
  const Headline headline = WordHeadline(verdict);
  const GateOutcome outcome = WordOutcome(verdict);
  const char* tone = headline.tone == Tone::kError     ? "error"
                     : headline.tone == Tone::kWarning ? "warning"
                     : headline.tone == Tone::kNote    ? "note"
                                                       : "good";
  const bool clean = !headline.counts_findings && verdict.report.complete();
  const nlohmann::json words = {{"tone", tone},
                                {"headline", headline.text},
                                {"outcome", outcome.label + outcome.cause},
                                {"not_checked", clean ? WordNotChecked(verdict.report) : ""}};
  return words.dump(-1, ' ', true, nlohmann::json::error_handler_t::replace);
}

class HtmlRenderer final : public Renderer {
 public:
  Observer* Observe(const Report& first_look) override {
    return recorder_.emplace(first_look, kCallsInFull).observer();
  }

  // Some CI servers forbid scripts in artifacts, so the page also holds the text report.
  void Write(const Verdict& verdict, const Presentation& /*presentation*/, std::ostream& out) override {
    const std::string data =
        Format(R"({{"report":{},"verdict":{},"timeline":{}}})", Rendered(*MakeJsonRenderer(), verdict),
               VerdictJson(verdict), TimelineJson(recorder_.value().timeline()));
    out << kPageBeforeText << Escaped(Rendered(*MakeTextRenderer(), verdict)) << kPageBeforeData << Packed(data)
        << kPageAfterData;
  }

 private:
  std::optional<TimelineRecorder> recorder_;
};

}  // namespace

std::unique_ptr<Renderer> MakeHtmlRenderer() { return std::make_unique<HtmlRenderer>(); }

}  // namespace culprit
