// What a launcher knows of its program's children from outside the trace: which of them are missing from it, and which
// outlive the program.
#pragma once

#include <cstdint>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "collector/launch/announcements.h"
#include "collector/launch/descendants.h"
#include "collector/report/caveat.h"

namespace culprit {

class Children {
 public:
  Children(Announcements& announcements, fs::path trace, pid_t program, const std::string& launcher)
      : announcements_(announcements), trace_(std::move(trace)), descendants_(program, launcher) {}

  // Takes in the announcements and, a few times a second, looks for processes that escaped tracing.
  void Watch();

  // The descendants that are alive, whether or not they have used CUDA.
  std::vector<pid_t> Alive() { return descendants_.Look(); }

  // It has a folder in the trace, or has said why not.
  void NoteKnown(pid_t pid) { known_.insert(pid); }
  [[nodiscard]] bool IsKnown(pid_t pid) const { return known_.contains(pid); }

  // A caveat for each process that is missing and could not be marked as such in the trace.
  [[nodiscard]] const std::vector<Caveat>& unmarked() const { return unmarked_; }

 private:
  void ReceiveAnnouncements();
  void MarkMissing(pid_t pid, const std::string& reason);

  Announcements& announcements_;
  fs::path trace_;
  Descendants descendants_;
  std::set<pid_t> known_;
  std::vector<Caveat> unmarked_;
  uint64_t looked_ns_ = 0;
};

}  // namespace culprit
