#include "viewer/wording/phrases.h"

#include <algorithm>
#include <cctype>
#include <filesystem>

#include "collector/report/text.h"
#include "viewer/terminal/printable.h"

namespace culprit {
namespace {

std::string Readable(const std::string& function) {
  constexpr size_t kLongest = 100;
  return Clipped(ShortName(function), kLongest);
}

}  // namespace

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

std::vector<std::string> CallsAt(const std::vector<Related>& calls) {
  std::vector<std::string> texts;
  texts.reserve(calls.size());
  for (const Related& call : calls) texts.push_back(CallAt(call.api, call.kernel, call.site));
  return texts;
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

std::string StreamName(const fact::Stream& stream) {
  if (stream.kind() == pb::STREAM_KIND_CAPTURE) return Format("a capture of stream {}", stream.parent());
  if (stream.kind() == pb::STREAM_KIND_LEGACY) return Format("stream {} (the default stream)", stream.id());
  if (stream.kind() == pb::STREAM_KIND_PER_THREAD) return Format("stream {} (a thread's default stream)", stream.id());
  return Format(stream.has_creation() ? "stream {} (created at {})" : "stream {}", stream.id(),
                stream.creation().place());
}

std::string StreamLine(const StreamStatus& stream) {
  std::vector<std::string> running;
  running.reserve(stream.running.size());
  for (const Related& work : stream.running) running.push_back(CallAt(work.api, work.kernel, work.site));
  std::vector<std::string> parts = {Format("{} finished", stream.finished)};
  if (!running.empty()) parts.push_back((running.size() == 1 ? "running " : "running one of ") + Sample(running, 4));
  if (stream.not_started != 0) parts.push_back(Format("{} not started", stream.not_started));
  if (parts.size() == 1) parts.emplace_back("idle");
  return Format("{}: {}", StreamName(stream.stream), Join(parts, "; "));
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
