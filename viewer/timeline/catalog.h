// Gives each text, site, stack, kernel and range one number in a timeline, across all processes.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "collector/analysis/observer.h"
#include "viewer/timeline/timeline.h"

namespace culprit {

class Catalog {
 public:
  // Beyond `budget`, ranges and stacks are left out.
  Catalog(Timeline& timeline, uint64_t budget) : timeline_(timeline), budget_(budget) {}

  // The trace's own numbers mean something else in each process.
  void BeginProcess();

  uint32_t TextOf(std::string_view text);
  uint32_t SiteOf(const ProcessView& process, const CallRef& call);
  uint32_t StackOf(const ProcessView& process, const CallRef& call);
  uint32_t KernelOf(const ProcessView& process, uint32_t kernel);

  // Stretches the range and those around it to hold the call.
  uint32_t RangeOf(const Range* range, const TimelineCall& call);

 private:
  uint32_t FrameOf(const Frame& frame);

  Timeline& timeline_;
  uint64_t budget_;
  uint64_t stacked_frames_ = 0;
  std::unordered_map<std::string, uint32_t> texts_{{"", 0}};
  std::unordered_map<std::string, uint32_t> frames_;
  std::unordered_map<std::string, uint32_t> sites_;
  std::map<std::vector<uint32_t>, uint32_t> stacks_;
  std::unordered_map<uint32_t, uint32_t> kernels_;  // by name

  std::unordered_map<uint64_t, uint32_t> process_sites_;
  std::unordered_map<uint64_t, uint32_t> process_stacks_;
  std::unordered_map<uint32_t, uint32_t> process_kernels_;
  std::unordered_map<uint64_t, uint32_t> process_ranges_;
};

}  // namespace culprit
