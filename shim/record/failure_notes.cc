#include "shim/record/failure_notes.h"

#include <utility>

namespace culprit::shim {

void FailureNotes::AddToLog(std::string_view message) {
  if (message.starts_with("Returning ")) return;  // that line only repeats the error code
  if (!log_.empty() && log_.size() < kMaxLogBytes) log_ += '\n';
  log_ += message.substr(0, kMaxLogBytes - log_.size());
}

bool FailureNotes::Compare(const OpenCall& call, uint32_t result) {
  if (call.api->loads_code) {
    const char* kernel = call.arguments.kernel_name;
    load_ = {result, log_, kernel != nullptr ? kernel : ""};
    return false;
  }
  if (std::exchange(load_.result, 0) != result) return false;
  if (log_.empty()) log_ = load_.log;
  return true;
}

}  // namespace culprit::shim
