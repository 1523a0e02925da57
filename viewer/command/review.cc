#include "viewer/command/review.h"

#include <sstream>
#include <utility>

#include "collector/analysis/analysis.h"
#include "collector/report/wording.h"
#include "viewer/gate/judge.h"
#include "viewer/terminal/progress.h"
#include "viewer/text/phrases.h"

namespace culprit {

void Review::AddOptions(std::vector<Option>& options) {
  const auto add_outputs = [this](const std::string& list) {
    for (Output& output : ParseOutputs(list)) outputs_.push_back(std::move(output));
  };
  options.insert(
      options.end(),
      {{"--format", "FORMAT[=FILE]", Format("One of {}. Repeat it for several.", Join(FormatNames(), ", ")),
        add_outputs, FormatNames()},
       {"--fail-on", "LIST", "Exit 86 on these kinds, leak:RESOURCE or severities, separated by commas.",
        [this](const std::string& list) { fail_on_.Add(list); }, FailOn::Vocabulary()},
       {"--own", "PATTERN", "Count a library, package or folder as your own code. Repeat it for several.",
        Append(analysis_.own)},
       {"--notes", "", "Show notes too.", Set(presentation_.notes)},
       {"-v,--verbose", "", "Show every finding in full, with its whole stack.", Set(presentation_.verbose)}});
}

Verdict Review::Judge(Report report) const { return culprit::Judge(std::move(report), fail_on_); }

Verdict Review::Examine(const std::vector<std::string>& traces, Observer* observer) const {
  const Progress progress("reading " + Sample(traces, 1));
  return Judge(Analyze({traces.begin(), traces.end()}, analysis_, observer));
}

std::string Review::Render(Renderer& renderer, const Verdict& verdict, int fd) const {
  const Progress progress("writing the report");
  Presentation presentation = presentation_;
  if (fd >= 0) presentation.screen = ScreenOf(fd);
  std::ostringstream out;
  renderer.Write(verdict, presentation, out);
  return std::move(out).str();
}

}  // namespace culprit
