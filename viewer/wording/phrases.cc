#include "viewer/wording/phrases.h"

#include <algorithm>
#include <cctype>
#include <filesystem>

#include "collector/report/wording.h"
#include "viewer/terminal/printable.h"

namespace culprit {
namespace {

std::string Readable(const std::string& function) {
  constexpr size_t kLongest = 100;
  return Clipped(ShortName(function), kLongest);
}

}  // namespace

std::string_view Meaning(Kind kind) {
  switch (kind) {
    case Kind::kUseAfterRelease:
      return "Something was used after it had been freed or destroyed.";
    case Kind::kOutOfBounds:
      return "A copy or memset leaves its allocation.";
    case Kind::kDeviceFault:
      return "GPU work faulted and killed the context.";
    case Kind::kHang:
      return "The GPU does not finish work for which a host thread has long been waiting.";
    case Kind::kCaptureInvalidated:
      return "A call broke a stream capture.";
    case Kind::kStaleError:
      return "A call's error stayed in the last-error slot, and a later check picked it up.";
    case Kind::kFailedCall:
      return "A CUDA call failed.";
    case Kind::kLeak:
      return "Something was created and never released.";
    case Kind::kStreamRace:
      return "Nothing orders two copies or memsets of the same bytes, one of which writes.";
    case Kind::kForbiddenSync:
      return "A call waited, or can wait, inside a range that is to have no sync.";
    case Kind::kHiddenSync:
      return "A call made the host wait for the GPU although the code asked for no wait.";
    case Kind::kGrowth:
      return "The number of live objects from one site kept rising.";
    case Kind::kUnawaitedDownload:
      return "The program never waited for a copy to the host to finish.";
    case Kind::kAllocationChurn:
      return "A loop allocates and frees the same memory again and again.";
  }
  return {};
}

std::string NearbyPath(const std::string& path) {
  std::error_code error;
  const std::string here = std::filesystem::current_path(error).string() + '/';
  const std::string normal = std::filesystem::path(path).lexically_normal().string();
  return !error && here.size() > 2 && normal.starts_with(here) ? normal.substr(here.size()) : normal;
}

std::string Location(const Frame& frame) {
  const std::string place = frame.line != 0 ? Format("{}:{}", NearbyPath(frame.file), frame.line) : Place(frame);
  return frame.function.empty() ? place : Format("{} in {}", place, Readable(frame.function));
}

std::string CallAt(const std::string& api, const std::string& kernel, const Frame& site) {
  const std::string what = kernel.empty() ? api : Readable(kernel);
  return what.empty() ? Place(site) : Format("{} at {}", what, Place(site));
}

std::string NameProcesses(const Report& report, const std::vector<size_t>& indices) {
  std::vector<uint32_t> ranks;
  std::vector<std::string> others;
  for (const size_t index : indices) {
    const ProcessSummary& process = report.processes[index];
    if (process.rank) {
      ranks.push_back(*process.rank);
    } else {
      others.push_back(
          Format("process {} ({})", process.pid, process.command.empty() ? "?" : BaseName(process.command[0])));
    }
  }
  if (others.size() > 2) others = {Count(others.size(), "process")};
  if (!ranks.empty()) {
    const bool one = std::ranges::min(ranks) == std::ranges::max(ranks);
    others.insert(others.begin(), Format("{} {}", one ? "rank" : "ranks", NumberRanges(ranks)));
  }
  return Join(others, " and ");
}

std::string StreamLine(const StreamStatus& stream) {
  std::vector<std::string> running;
  running.reserve(stream.running.size());
  for (const Related& work : stream.running) running.push_back(CallAt(work.api, work.kernel, work.site));
  std::vector<std::string> parts = {Format("{} finished", stream.finished)};
  if (!running.empty()) parts.push_back((running.size() == 1 ? "running " : "running one of ") + Sample(running, 4));
  if (stream.not_started != 0) parts.push_back(Format("{} not started", stream.not_started));
  if (parts.size() == 1) parts.emplace_back("idle");
  return Format("{}: {}", stream.name.empty() ? Format("stream {}", stream.stream) : stream.name, Join(parts, "; "));
}

std::string Tally(const std::vector<const Finding*>& findings) {
  std::vector<std::string> parts;
  for (const Severity severity : {Severity::kError, Severity::kWarning}) {
    const auto count = static_cast<uint64_t>(std::ranges::count(findings, severity, &Finding::severity));
    if (count != 0) parts.push_back(Count(count, Name(severity)));
  }
  return Join(parts, ", ");
}

std::string Sample(const std::vector<std::string>& items, size_t most) {
  if (items.size() <= most) return Join(items, ", ");
  const std::vector<std::string> first(items.begin(), items.begin() + static_cast<ptrdiff_t>(most));
  return Format("{} and {} more", Join(first, ", "), items.size() - most);
}

std::string CommandLine(const std::vector<std::string>& words) {
  const auto plain = [](char c) {
    return std::isalnum(static_cast<unsigned char>(c)) != 0 ||
           std::string_view("+,-./:=@_%").find(c) != std::string::npos;
  };
  std::vector<std::string> quoted;
  for (const std::string& word : words) {
    std::string inside;
    for (const char c : word) inside += c == '\'' ? "'\\''" : std::string(1, c);
    quoted.push_back(!word.empty() && std::ranges::all_of(word, plain) ? word : '\'' + inside + '\'');
  }
  return Join(quoted, " ");
}

}  // namespace culprit
