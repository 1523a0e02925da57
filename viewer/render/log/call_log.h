// Lists the calls of a trace, one a line.
#pragma once

#include <cstdint>
#include <deque>
#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "collector/analysis/observer.h"
#include "viewer/terminal/page.h"
#include "viewer/terminal/progress.h"

namespace culprit {

// A call must pass every filter that is given, by any one of that filter's values.
struct LogFilter {
  std::vector<uint64_t> pids;
  std::vector<uint64_t> ranks;
  std::vector<uint64_t> threads;
  std::vector<uint64_t> streams;
  std::vector<std::string> apis;      // globs
  std::vector<std::string> kernels;   // globs
  bool failed = false;                // or never returned
  std::optional<uint64_t> last;       // of each process
  std::vector<std::string> excluded;  // globs, for functions and kernels
  bool getters = false;               // they are left out unless this is set, or `apis` names them

  struct Middle {
    size_t process;
    uint64_t call;
  };
  std::optional<Middle> around;  // that call, and `context` of the others on each side
  uint64_t context = 10;
};

class CallLog final : public Observer {
 public:
  CallLog(Page& page, LogFilter filter, bool stacks) : page_(page), filter_(std::move(filter)), stacks_(stacks) {}

  void OnProcessBegin(const ProcessView& process) override;
  void OnWait(const ProcessView& process, const Call& call, const ObservedWait& wait) override;
  void OnCall(const ProcessView& process, const Call& call) override;
  void OnProcessEnd(const ProcessView& process) override;

  // Returns how many calls were listed.
  uint64_t Finish() {
    progress_.reset();
    return written_;
  }

  // Whether the filter would have passed getters that the shim left out.
  [[nodiscard]] bool lacks_getters() const { return lacks_getters_; }

 private:
  struct Entry {
    Call call;
    std::optional<ObservedWait> wait;
  };

  bool Passes(const ProcessView& process, const Call& call);
  const std::string& KernelName(const ProcessView& process, const Call& call);
  void Write(const ProcessView& process, const Call& call, const std::optional<ObservedWait>& wait);

  Page& page_;
  LogFilter filter_;
  bool stacks_;
  uint64_t written_ = 0;
  bool lacks_getters_ = false;
  std::optional<Progress> progress_{"looking for calls"};  // until the first line

  // Of the current process.
  bool introduced_ = false;
  std::optional<uint64_t> after_middle_;
  std::optional<ObservedWait> wait_;
  std::deque<Entry> tail_;
  std::unordered_map<uint32_t, std::string> kernel_names_;
};

}  // namespace culprit
