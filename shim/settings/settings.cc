#include "shim/settings/settings.h"

#include <dlfcn.h>
#include <unistd.h>

#include <charconv>
#include <cstdlib>
#include <cstring>
#include <vector>

#include "shim/protocol/host.h"
#include "shim/protocol/layout.h"

namespace culprit::shim {
namespace {

using protocol::Variable;

// Replaces `environ` itself, because shells replace setenv with a function that does not work before their main.
void Export(std::string_view name, const std::string& value) {
  if (Variable(name) == value) return;
  const std::string prefix = std::string(name) + '=';
  std::vector<char*> entries;
  for (char** entry = environ; entry != nullptr && *entry != nullptr; ++entry) {
    if (!std::string_view(*entry).starts_with(prefix)) entries.push_back(*entry);
  }
  entries.push_back(strdup((prefix + value).c_str()));
  entries.push_back(nullptr);
  static auto* const kept = new std::vector<std::vector<char*>>;  // another thread may still be reading an earlier one
  environ = kept->emplace_back(std::move(entries)).data();
}

template <typename Number>
Number NumberOr(const char* name, Number fallback) {
  const std::string_view text = Variable(name);
  std::from_chars(text.data(), text.data() + text.size(), fallback);
  return fallback;
}

std::string OwnPath() {
  Dl_info info{};
  if (dladdr(reinterpret_cast<void*>(&OwnPath), &info) == 0) return {};
  return protocol::RealPath(info.dli_fname);
}

const Settings* ReadSettings() {
  auto* settings = new Settings;
  settings->run = protocol::IdentifyRun(Variable(protocol::kOutputVariable));
  settings->launcher = Variable(protocol::kLauncherVariable);
  settings->cupti = Variable(protocol::kCuptiVariable);
  settings->own_path = OwnPath();
  settings->marker_interval = NumberOr(protocol::kMarkersVariable, 1U);
  settings->graph_marker_interval = NumberOr(protocol::kGraphMarkersVariable, 0U);
  settings->progress_words = NumberOr(protocol::kProgressWordsVariable, 1) != 0;
  settings->fault_report = NumberOr(protocol::kFaultReportVariable, 1) != 0;
  settings->tensors = NumberOr(protocol::kTensorsVariable, 1) != 0;
  settings->gpu_dump = NumberOr(protocol::kGpuDumpVariable, 0) != 0;
  settings->all_calls = NumberOr(protocol::kAllCallsVariable, 0) != 0;
  settings->gpu_times = NumberOr(protocol::kGpuTimesVariable, 0) != 0;
  settings->max_size = NumberOr(protocol::kMaxSizeVariable, protocol::kDefaultMaxSize);

  Export(protocol::kRunIdVariable, settings->run.id);
  if (settings->run.member) Export(protocol::kMemberVariable, settings->run.member->Text());
  Export(protocol::kAsanVariable, protocol::AsanOptions());
  Export(protocol::kOutputVariable, protocol::DoublePercents(settings->run.folder));
  for (const std::string_view name : {protocol::kInjectionVariable, protocol::kNvtxInjectionVariable}) {
    // Any injected library keeps the driver from writing GPU dumps, and without CUPTI there is no use for ours.
    if (name == protocol::kInjectionVariable && settings->cupti == protocol::kCuptiOff) continue;
    if (Variable(name).empty()) Export(name, settings->own_path);
  }
  return settings;
}

}  // namespace

const Settings& GetSettings() {
  static const Settings* const settings = ReadSettings();
  return *settings;
}

std::string OtherInjection() {
  const std::string_view path = Variable(protocol::kInjectionVariable);
  return path.empty() || path.ends_with("libculprit.so") || path == GetSettings().own_path ? "" : std::string(path);
}

}  // namespace culprit::shim
