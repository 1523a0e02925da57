// The timeline and the findings as a trace for ui.perfetto.dev.
#include <algorithm>
#include <map>
#include <optional>

#include "collector/report/text.h"
#include "viewer/render/perfetto/process_tracks.h"
#include "viewer/render/renderer.h"
#include "viewer/terminal/printable.h"
#include "viewer/timeline/recorder.h"
#include "viewer/wording/phrases.h"

namespace culprit {
namespace {

// Perfetto holds a whole trace in the memory of a browser's tab.
constexpr uint64_t kCallsInFull = 500'000;

std::string NameOf(const ProcessSummary& process) {
  constexpr size_t kLongestCommand = 80;
  return Printable(Format("{}process {} on {}: ", process.rank ? Format("rank {}, ", *process.rank) : "", process.pid,
                          process.host)) +
         Clipped(Printable(CommandLine(process.command)), kLongestCommand);
}

class PerfettoRenderer final : public Renderer {
 public:
  Observer* Observe(const Report& first_look) override {
    return recorder_.emplace(first_look, kCallsInFull).observer();
  }

  void Write(const Verdict& verdict, const Presentation& presentation, std::ostream& out) override {
    if (presentation.screen.terminal) throw Problem("a Perfetto trace is binary; name a file for it with -o");
    const Timeline& timeline = recorder_.value().timeline();
    const Report& report = verdict.report;
    uint64_t first_start = UINT64_MAX;
    for (const ProcessTimeline& process : timeline.processes) {
      if (process.epoch_ns != 0) first_start = std::min(first_start, process.epoch_ns);
    }

    PacketWriter writer(out);
    if (!report.caveats.empty()) {
      const uint64_t track = writer.AddTrack(0, "this trace is incomplete");
      for (const std::string& caveat : Texts(report.caveats)) writer.Instant(track, 0, {Printable(caveat), "caveat"});
    }
    std::map<std::string, int> uses;  // Perfetto would merge tracks of one name
    for (size_t i = 0; i < report.processes.size(); ++i) {
      if (report.processes[i].calls == 0) continue;
      std::string name = NameOf(report.processes[i]);
      if (const int use = ++uses[name]; use > 1) name += Format(" ({})", use);
      const uint64_t origin = std::max(timeline.processes.at(i).epoch_ns, first_start) - first_start;
      WriteProcessTracks(writer, writer.AddTrack(0, name), origin, verdict, timeline, i);
    }
  }

 private:
  std::optional<TimelineRecorder> recorder_;
};

}  // namespace

std::unique_ptr<Renderer> MakePerfettoRenderer() { return std::make_unique<PerfettoRenderer>(); }

}  // namespace culprit
