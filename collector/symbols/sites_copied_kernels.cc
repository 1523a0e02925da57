// The part of Sites that leads from Inductor's copy of a Triton kernel back to the file that it was written in.
#include <algorithm>
#include <sstream>

#include "collector/symbols/libraries.h"
#include "collector/symbols/python_source.h"
#include "collector/symbols/sites.h"

namespace culprit {

// Inductor's code launches a kernel with `name.run(...)`. Above the definition of one that it has copied, a comment
// says from where.
std::string Sites::ReadOriginalFile(const CallRef& call) {
  constexpr std::string_view kComment = "# Original path: ";
  const std::vector<Frame> frames = FramesBelowSite(call);
  const auto launch = std::ranges::find_if(frames, libraries::IsInductorsFile, &Frame::file);
  if (launch == frames.end()) return {};
  std::string name;
  std::getline(std::istringstream(SourceLine(launch->file, launch->line)) >> std::ws, name, '.');
  if (libraries::IsInductorsKernel(name)) return {};
  const std::vector<uint32_t> definitions = symbols_.FindLines(launch->file, name + " = async_compile.triton(");
  if (definitions.empty()) return {};
  const std::string& above = SourceLine(launch->file, definitions.front() - 1);
  return above.starts_with(kComment) ? above.substr(kComment.size(), above.rfind(':') - kComment.size()) : "";
}

const std::string& Sites::OriginalFile(const CallRef& call) {
  const auto [entry, is_new] = original_files_.try_emplace(call.stack.Key());
  if (is_new) entry->second = ReadOriginalFile(call);
  return entry->second;
}

bool Sites::LaunchesCopyOfOwnKernel(const CallRef& call) {
  const std::string& file = OriginalFile(call);
  return !file.empty() && IsOwnPython(file);
}

// Inductor's cache outlives edits, and serves all files that hold the same kernel. So the comment's line number is not
// used, and its file only after those that this run is known to have used.
std::string Sites::MoveToOriginal(Frame& frame, const CallRef& launch) {
  if (!libraries::IsInductorsFile(frame.file)) return {};
  const std::string& cached = OriginalFile(launch);
  if (cached.empty()) return {};
  std::vector<std::string> files;
  for (const Entry& entry : Entries(launch)) {
    if (entry.module == nullptr && entry.owner == Owner::kUser) files.push_back(entry.frame.file);
  }
  const bool in_use = std::ranges::count(files, cached) != 0;
  if (in_use) files.clear();
  files.push_back(cached);
  for (const std::string& file : files) {
    if (std::optional<Frame> original = FindOriginal(frame, file, symbols_)) {
      frame = *std::move(original);
      frame.own = IsOwnPython(file);
      return in_use ? "" : cached;
    }
  }
  return {};
}

}  // namespace culprit
