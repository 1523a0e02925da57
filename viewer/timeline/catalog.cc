#include "viewer/timeline/catalog.h"

#include <algorithm>
#include <utility>

#include "collector/names/signature.h"
#include "collector/report/text.h"
#include "viewer/terminal/printable.h"

namespace culprit {
namespace {

constexpr uint64_t kFramesPerCall = 4;
constexpr size_t kLongestShortName = 200;
constexpr size_t kLongestRangeName = 200;

// The number of `key`. Only for a new one is `make` called, and its result appended to `items`.
template <typename Numbers, typename Key, typename Item, typename Make>
uint32_t Intern(Numbers& numbers, Key&& key, std::vector<Item>& items, Make make) {
  const auto [entry, is_new] = numbers.try_emplace(std::forward<Key>(key), static_cast<uint32_t>(items.size()));
  if (is_new) items.push_back(make());
  return entry->second;
}

}  // namespace

void Catalog::BeginProcess() {
  process_sites_.clear();
  process_stacks_.clear();
  process_kernels_.clear();
  process_ranges_.clear();
}

uint32_t Catalog::TextOf(std::string_view text) {
  return Intern(texts_, std::string(text), timeline_.texts, [&] { return Printable(text); });
}

uint32_t Catalog::FrameOf(const Frame& frame) {
  const uint64_t offset = frame.line != 0 ? 0 : frame.offset;
  const std::string key = Format("{}\n{}\n{}\n{}\n{}", frame.function, frame.file, frame.line, frame.module, offset);
  return Intern(frames_, key, timeline_.frames, [&] {
    return Frame{Printable(ShortName(frame.function)),
                 Printable(frame.file),
                 frame.line,
                 Printable(frame.source),
                 Printable(frame.module),
                 offset,
                 frame.own};
  });
}

uint32_t Catalog::SiteOf(const ProcessView& process, const CallRef& call) {
  if (call.stack.Key() == 0) return 0;
  const auto [entry, is_new] = process_sites_.try_emplace(call.stack.Key());
  if (is_new) {
    const Site& site = process.sites.Of(call);
    entry->second = Intern(sites_, site.key, timeline_.sites, [&] {
      return TimelineSite{FrameOf(site.frame), site.key};
    });
  }
  return entry->second;
}

uint32_t Catalog::StackOf(const ProcessView& process, const CallRef& call) {
  if (call.stack.Key() == 0) return 0;
  const auto [entry, is_new] = process_stacks_.try_emplace(call.stack.Key());
  if (!is_new || stacked_frames_ > budget_ * kFramesPerCall) return entry->second;
  std::vector<uint32_t> frames;
  for (const Frame& frame : process.sites.Stack(call)) frames.push_back(FrameOf(frame));
  return entry->second = Intern(stacks_, frames, timeline_.stacks, [&] {
           stacked_frames_ += frames.size();
           return frames;
         });
}

uint32_t Catalog::KernelOf(const ProcessView& process, uint32_t kernel) {
  if (kernel == 0) return 0;
  const auto [entry, is_new] = process_kernels_.try_emplace(kernel);
  if (is_new) {
    std::string name = Demangle(process.definitions.Kernel(kernel).name());
    if (name.empty()) name = "an unnamed kernel";
    entry->second = Intern(kernels_, TextOf(name), timeline_.kernels, [&] {
      return KernelSummary{TextOf(name), TextOf(Clipped(Printable(ShortName(name)), kLongestShortName))};
    });
  }
  return entry->second;
}

uint32_t Catalog::RangeOf(const Range* range, const TimelineCall& call) {
  if (range == nullptr) return 0;
  const uint32_t outer = RangeOf(range->outer.get(), call);
  std::vector<TimelineRange>& ranges = timeline_.ranges;
  if (ranges.size() > budget_ && !process_ranges_.contains(range->serial)) return outer;
  const uint32_t index = Intern(process_ranges_, range->serial, ranges, [&] {
    const uint32_t depth = outer == 0 ? 0 : ranges[outer].depth + 1;
    const uint32_t name = TextOf(Clipped(Printable(range->name), kLongestRangeName));
    return TimelineRange{name, outer, depth, call.thread, call.start, call.end};
  });
  ranges[index].start = std::min(ranges[index].start, call.start);
  ranges[index].end = std::max(ranges[index].end, call.end);
  return index;
}

}  // namespace culprit
