// Runs the state model and every check over one process's records.
#pragma once

#include <cstdint>
#include <memory>

#include "collector/analysis/observer.h"
#include "collector/checks/options.h"
#include "collector/evidence/model.h"
#include "collector/ingest/notes.pb.h"
#include "collector/ingest/process_reader.h"
#include "collector/report/report.h"
#include "collector/symbols/symbol_store.h"

namespace culprit {

class ProcessAnalysis {
 public:
  // `symbols`, `options` and `observer` must outlive this. With `compact`, finished chunks are compressed on disk.
  ProcessAnalysis(const fs::path& folder, SymbolStore& symbols, const AnalysisOptions& options, bool compact,
                  Observer* observer = nullptr, size_t index = 0);
  ~ProcessAnalysis();

  // As ProcessReader's.
  void NumberCallsAfter(uint64_t number);
  bool Read(uint64_t watermark, uint64_t budget);

  // The process is gone and everything has been read.
  void Close();

  // Shows the observer the calls that never returned, and tells it that the process is over.
  void EndObservation();

  // Whether a call has failed because GPU work killed its context.
  [[nodiscard]] bool HasFaulted() const;

  // For how long, at the time of notes.watch, a thread has been waiting for a stream that made no progress; else zero.
  [[nodiscard]] uint64_t StuckFor(const pb::Notes& notes) const;

  // For how long, likewise, the process has made no call but getters and queries, and its GPU no progress; else zero.
  [[nodiscard]] uint64_t SilentFor(const pb::Notes& notes) const;

  // The findings so far, as a report of one process. It changes no state, so it can be asked for at any time.
  Report Conclude(const pb::Notes& notes, bool running);

  // Has the symbol store look up all that a later report could show.
  void LearnSymbols();

  [[nodiscard]] const ProcessReader& reader() const;
  [[nodiscard]] const ProcessModel& model() const;

 private:
  class Parts;
  const AnalysisOptions& options_;
  std::unique_ptr<Parts> parts_;
};

}  // namespace culprit
