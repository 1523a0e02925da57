#pragma once

#include <map>
#include <string>
#include <tuple>
#include <utility>

#include "collector/report/report.h"

namespace culprit {

// Joins reports of one process each as they come, so that a thousand ranks' equal findings are held only once.
class Merger {
 public:
  void Add(Report part);

  // The most important finding comes first.
  Report Finish() &&;

 private:
  Report report_;
  std::map<std::pair<std::string, std::string>, size_t> syncs_;  // these two give places in it
  std::map<std::tuple<Kind, std::string, std::string>, size_t> findings_;
};

}  // namespace culprit
