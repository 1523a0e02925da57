// The part of Sites that puts the calls made for one of clang's target directives at that directive's line.
#include <cstdlib>
#include <utility>

#include "collector/names/signature.h"
#include "collector/report/text.h"
#include "collector/symbols/patterns.h"
#include "collector/symbols/sites.h"

namespace culprit {

// When clang optimizes, its call of the offloading library has a neighbour's line or none. The kernel's name has the
// true one, and the function.
void Sites::OnLaunch(const Call& call) {
  constexpr std::string_view kPrefix = "__omp_offloading_";  // then DEVICE_FILE_FUNCTION_lLINE
  const std::string& name = definitions_.Kernel(call.fields.kernel()).name();
  if (!name.starts_with(kPrefix) || !launches_seen_.emplace(call.stack.Key(), call.fields.kernel()).second) return;
  const Site& site = Of(call);
  if (site.offloader != libraries::Offloader::kLlvm || !site.own || site.python || site.frame.file.empty() ||
      !libraries::Matches(name.substr(kPrefix.size()), {"*_*_*_l[1-9]*"}))
    return;
  const size_t start = name.find('_', name.find('_', kPrefix.size()) + 1) + 1;
  const size_t end = name.rfind("_l");
  Frame frame = site.frame;
  frame.function = Demangle(name.substr(start, end - start));
  frame.line = static_cast<uint32_t>(std::strtoul(&name[end + 2], nullptr, 10));
  // The directive may have been inlined from another file.
  const bool in_file = BareName(frame.function) == BareName(site.frame.function) ||
                       SourceLine(frame.file, frame.line).find("omp ") != std::string::npos;
  if (!in_file && !directives_.contains({frame.module, frame.offset})) return;
  const auto [known, is_new] = directives_.try_emplace({frame.module, frame.offset}, frame);
  if (!is_new && known->second.line == frame.line) return;
  if (!is_new) known->second.line = 0;  // the compiler has merged two directives' calls
  for (const CallRef& earlier : std::exchange(directive_calls_[known->first], {})) Resolve(earlier);
}

}  // namespace culprit
