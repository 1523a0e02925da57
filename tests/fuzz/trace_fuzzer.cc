// Analyses the trace that the input describes, words and judges the findings, and now and then renders them. Headers,
// checksums and compression are added here, so that mutations get past them. The files are made once, in TMPDIR, and
// rewritten when they change.
#include <fcntl.h>
#include <unistd.h>

#include <array>
#include <sstream>

#include "collector/follow/analyze.h"
#include "shim/protocol/layout.h"
#include "tests/fuzz/fuzzer.h"
#include "tests/fuzz/trace_input.h"
#include "viewer/format/format.h"
#include "viewer/gate/judge.h"
#include "viewer/wording/report_words.h"

namespace culprit::fuzz {
namespace {

// Rendering costs several times as much as all the rest. Were it the mutator's choice, most inputs would come to have
// it.
constexpr uint32_t kRenderOneIn = 16;

using Contents = std::array<std::string, kFileCount>;

class TraceOnDisk {
 public:
  explicit TraceOnDisk(int pid) : path_(fs::temp_directory_path() / "culprit-fuzz-XXXXXX") {
    std::string name = path_;
    path_ = mkdtemp(name.data());
    const fs::path process = path_ / ("host-" + std::to_string(pid) + "-1-0");
    fs::create_directory(process);
    const auto create = [&](File file, const fs::path& path) {
      descriptors_.at(file) = open(path.c_str(), O_CREAT | O_WRONLY, 0600);
    };
    create(kChoices, path_ / protocol::kTraceFile);
    create(kSymbols, path_ / "symbols-0");
    create(kLosses, process / protocol::kLossesFile);
    create(kNotes, process / "notes");
    for (uint32_t lane = 0; lane <= 3; ++lane)
      create(File(kDefinitions + lane), process / protocol::ChunkName(lane, 0));
    create(kLane1Continued, process / protocol::ChunkName(1, 1));
    create(kCheckpoint, process / protocol::ChunkName(protocol::kFirstCheckpointLane + 1, 0));
  }
  ~TraceOnDisk() {
    std::error_code ignored;
    fs::remove_all(path_, ignored);
  }
  TraceOnDisk(const TraceOnDisk&) = delete;
  TraceOnDisk& operator=(const TraceOnDisk&) = delete;

  const fs::path& Write(Contents contents, uint32_t version) {
    contents[kChoices] = "culprit-trace " + std::to_string(version) + "\nrun fuzz\n";
    if (contents[kLosses].empty()) contents[kLosses].resize(sizeof(protocol::Losses));
    const bool same_version = contents[kChoices] == written_[kChoices];
    for (size_t file = kChoices; file < kFileCount; ++file) {
      if (same_version && contents.at(file) == written_.at(file)) continue;
      const std::string& plain = contents.at(file);
      const std::string bytes = file == kSymbols       ? Compress(plain)
                                : file >= kDefinitions ? Chunk(plain, version)
                                                       : plain;
      const auto size = static_cast<ssize_t>(bytes.size());
      const int descriptor = descriptors_.at(file);
      if (pwrite(descriptor, bytes.data(), bytes.size(), 0) != size || ftruncate(descriptor, size) != 0) std::abort();
    }
    written_ = std::move(contents);
    return path_;
  }

 private:
  static std::string Chunk(const std::string& payload, uint32_t version) {
    if (payload.empty()) return {};
    const std::array header = {protocol::ChunkHeader::kMagic, version, static_cast<uint32_t>(payload.size()),
                               protocol::ExtendChecksum(protocol::kChecksumSeed, payload.data(), payload.size())};
    return std::string(reinterpret_cast<const char*>(header.data()), sizeof header) + payload;
  }

  fs::path path_;
  std::array<int, kFileCount> descriptors_{};
  Contents written_;
};

void Fuzz(const std::vector<Part>& parts, uint32_t checksum) {
  static TraceOnDisk first(1);
  static TraceOnDisk second(2);
  std::array<Contents, 2> contents;
  for (const Part& part : parts) contents.at(part.number / kSecondProcess).at(part.file()) += part.bytes;
  Choices choices;
  contents[0][kChoices].copy(reinterpret_cast<char*>(&choices), sizeof choices);
  const auto chosen = [&](int bit) { return (choices.switches >> bit & 1) != 0; };

  const uint32_t version = protocol::kFormatVersion - choices.versions_back % protocol::kFormatVersion;
  std::vector traces = {first.Write(std::move(contents[0]), version)};
  if (!contents[1][kDefinitions].empty()) traces.push_back(second.Write(std::move(contents[1]), version));

  AnalysisOptions options;
  if (chosen(0)) options.no_sync_ranges.push_back({"*"});
  if (chosen(1)) options.growth_steps = 2;  // which a small trace can reach
  Rules rules;
  Report report = Worded(Analyze(traces, options));
  if (chosen(2)) rules.baseline = report.findings;
  const Verdict verdict = Judge(std::move(report), rules);
  if (checksum % kRenderOneIn != 0) return;
  const std::unique_ptr<Renderer> renderer = AllFormats()[checksum / kRenderOneIn % AllFormats().size()].make();
  if (Observer* observer = renderer->Observe(verdict.report)) Analyze(traces, options, observer);
  std::ostringstream out;
  renderer->Write(verdict, {.notes = chosen(3), .verbose = chosen(4)}, out);
}

}  // namespace
}  // namespace culprit::fuzz

int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  const uint32_t checksum = culprit::protocol::ExtendChecksum(0, reinterpret_cast<const char*>(data), size);
  culprit::fuzz::Fuzz(culprit::fuzz::SplitInput(data, size), checksum);
  return 0;
}
