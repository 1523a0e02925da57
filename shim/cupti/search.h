// Finds the CUPTI files on this machine that suit the driver and the runtime, best first. docs/install.md has the
// order.
#pragma once

#include <cstddef>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "shim/cupti/library.h"

namespace culprit::shim {

class CuptiSearch {
 public:
  // A `setting` names the only file to try. Versions are CUDA's, as 13020 for 13.2; zero if unknown.
  CuptiSearch(const std::string& setting, int driver_version);

  // Loads the next one. Null when there are no more.
  const CuptiLibrary* Next();

  // Whether it is from an earlier major version than the runtime, and so does not know all of the runtime's functions.
  [[nodiscard]] bool Predates(const CuptiLibrary& cupti) const;

  // Why the first file that was too new for the driver was left out, if one was.
  [[nodiscard]] const std::string& misfit() const { return misfit_; }

 private:
  const CuptiLibrary* Try(const std::string& path, bool last_resort);

  int driver_version_;
  int runtime_version_ = 0;
  bool named_;
  std::vector<std::string> loaded_;
  std::vector<std::string> paths_;
  size_t tried_ = 0;
  std::multimap<int, std::string, std::greater<>> too_old_;  // by version
  std::set<const CuptiLibrary*> offered_;
  std::string misfit_;
};

}  // namespace culprit::shim
