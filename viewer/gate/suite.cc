#include "viewer/gate/suite.h"

#include <algorithm>
#include <cctype>
#include <map>
#include <set>

#include "collector/ingest/files.h"
#include "collector/report/text.h"
#include "shim/protocol/layout.h"
#include "viewer/input/save_file.h"

namespace culprit {
namespace {

constexpr const char* kSuiteFile = "culprit-suite";
constexpr const char* kTestFile = "test-name";

// Keyed by "HOST-PID", with which a process's folder name starts.
std::map<std::string, std::string> TestsByProcess(const std::vector<std::string>& traces) {
  constexpr size_t kLongestName = size_t{1} << 20;
  std::map<std::string, std::string> tests;
  for (const fs::path trace : traces) {
    const std::optional<std::string> test = ReadFile(trace / kTestFile, kLongestName);
    if (!test) continue;
    for (const fs::path& folder : ProcessFolders(trace)) {
      const std::string name = folder.filename();
      const auto [entry, is_new] = tests.try_emplace(name.substr(0, name.rfind('-', name.rfind('-') - 1)), *test);
      if (!is_new && entry->second != *test) entry->second.clear();  // a reused pid: better no name than a wrong one
    }
  }
  return tests;
}

}  // namespace

std::string JoinSuite(const fs::path& suite, const std::string& test) {
  constexpr size_t kLongestName = 100;
  SaveFile(suite / kSuiteFile, "");
  std::string name = test.substr(0, kLongestName);
  std::ranges::replace_if(
      name, [](char c) { return std::isalnum(static_cast<unsigned char>(c)) == 0 && c != '.'; }, '_');
  std::string folder;
  for (const char c : suite.string()) folder.append(c == '%' ? 2 : 1, c);
  return Format("{}/{}-%p", folder, name);
}

void LabelTest(const fs::path& trace, const std::string& test) { SaveFile(trace / kTestFile, test); }

std::vector<fs::path> ExpandSuites(const std::vector<std::string>& paths) {
  std::vector<fs::path> traces;
  for (const fs::path path : paths) {
    std::error_code ignored;
    if (!fs::exists(path / kSuiteFile, ignored)) {
      traces.push_back(path);
      continue;
    }
    std::set<fs::path> members;
    for (const fs::directory_entry& entry : fs::directory_iterator(path)) {
      // A folder that cannot be looked into is kept, so that it is an error and not a test that goes unjudged.
      std::error_code error;
      if (fs::exists(entry.path() / protocol::kTraceFile, error) || error) members.insert(entry.path());
    }
    if (members.empty()) throw Problem(Format("the suite {} holds no trace; run its tests first", path.string()));
    traces.insert(traces.end(), members.begin(), members.end());
  }
  return traces;
}

void NameTests(Report& report) {
  std::map<std::string, std::string> tests = TestsByProcess(report.traces);
  for (Finding& finding : report.findings) {
    if (!finding.tests.empty()) continue;
    std::set<std::string> names;
    for (const size_t index : finding.processes) {
      names.insert(tests[Format("{}-{}", report.processes[index].host, report.processes[index].pid)]);
    }
    names.erase("");
    finding.tests.assign(names.begin(), names.end());
  }
}

}  // namespace culprit
