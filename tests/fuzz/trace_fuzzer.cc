// Analyses a trace and renders it in every format. The input is the trace's contents, parted by a separator: the
// launcher's notes, the stored symbols, then each lane's records. Headers and checksums are added here, so that
// mutations get past them; a lane that starts with the chunks' magic number is taken as it is.
#include <unistd.h>

#include <fstream>
#include <sstream>

#include "collector/follow/analyze.h"
#include "shim/protocol/layout.h"
#include "viewer/format/format.h"
#include "viewer/gate/judge.h"
#include "viewer/wording/report_words.h"

namespace culprit {
namespace {

constexpr std::string_view kSeparator = "\n=NEXT=\n";

void Save(const fs::path& path, std::string_view bytes) { std::ofstream(path, std::ios::binary) << bytes; }

std::string AsChunk(std::string_view payload) {
  if (payload.starts_with("CLPT")) return std::string(payload);
  const std::array header = {protocol::ChunkHeader::kMagic, protocol::kFormatVersion,
                             static_cast<uint32_t>(payload.size()),
                             protocol::ExtendChecksum(protocol::kChecksumSeed, payload.data(), payload.size())};
  return std::string(reinterpret_cast<const char*>(header.data()), sizeof header).append(payload);
}

void Fuzz(std::string_view input) {
  const auto next = [&] {
    const std::string_view part = input.substr(0, input.find(kSeparator));
    input.remove_prefix(std::min(input.size(), part.size() + kSeparator.size()));
    return part;
  };
  const fs::path trace = fs::temp_directory_path() / ("culprit-fuzz-" + std::to_string(getpid()));
  const fs::path process = trace / "host-1-1-0";
  fs::create_directories(process);
  Save(trace / protocol::kTraceFile, "culprit-trace 1\nrun fuzz\n");
  Save(process / protocol::kLossesFile, std::string(sizeof(protocol::Losses), '\0'));
  Save(process / "notes", next());
  Save(trace / "symbols-0", Compress(next()));
  for (uint32_t lane = 0; lane < 8 && !input.empty(); ++lane) {
    Save(process / protocol::ChunkName(lane, 0), AsChunk(next()));
  }

  const Verdict verdict = Judge(Worded(Analyze({trace}, {})), {});
  for (const OutputFormat& format : AllFormats()) {
    const std::unique_ptr<Renderer> renderer = format.make();
    if (Observer* observer = renderer->Observe(verdict.report)) Analyze({trace}, {}, observer);
    std::ostringstream out;
    renderer->Write(verdict, {.notes = true, .verbose = true}, out);
  }
  fs::remove_all(trace);
}

}  // namespace
}  // namespace culprit

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  culprit::Fuzz({reinterpret_cast<const char*>(data), size});
  return 0;
}
