#include "collector/follow/sources_text.h"

#include <vector>

#include "collector/report/text.h"

namespace culprit {
namespace {

std::string_view StateText(pb::CuptiState state) {
  switch (state) {
    case pb::CUPTI_STATE_LIVE:
      return "live";
    case pb::CUPTI_STATE_LATE:
      return "live, but attached after CUDA had started";
    case pb::CUPTI_STATE_OLD:
      return "live, but older than the runtime";
    case pb::CUPTI_STATE_MISSING:
      return "not used, so only interposed calls are seen";
    case pb::CUPTI_STATE_TAKEN:
      return "taken by another tool, so only interposed calls are seen";
    case pb::CUPTI_STATE_DETACHED:
      return "detached, so only interposed calls are seen";
    default:
      return "not started";
  }
}

}  // namespace

std::string SourcesText(const Definitions& definitions) {
  const pb::Sources& sources = definitions.sources;
  std::vector<std::string> parts = {Format("CUPTI {}", StateText(sources.cupti()))};
  if (!sources.cupti_detail().empty()) parts.back() += Format(" ({})", sources.cupti_detail());
  if (sources.driver_version() != 0) parts.push_back("driver " + CudaVersion(sources.driver_version()));
  parts.push_back(sources.has_marker_failure() ? Format("no markers ({})", sources.marker_failure())
                                               : Format("marker interval {}", sources.marker_interval()));
  if (sources.has_words_withdrawn()) {
    parts.push_back(Format("progress words withdrawn ({})", sources.words_withdrawn()));
  } else if (sources.progress_words()) {
    parts.emplace_back("progress words");
  }
  if (sources.has_words_not_found())
    parts.push_back(Format("a search for words failed ({})", sources.words_not_found()));
  if (sources.hears_fault_report()) parts.emplace_back("fault report");
  if (sources.runtime_launches_only()) parts.emplace_back("launches by the runtime's callbacks alone");
  if (sources.has_tensors())
    parts.emplace_back(sources.tensors() == pb::TENSORS_RECORDED ? "tensors" : "PyTorch without tensors");
  if (const auto& python = definitions.interpreter) {
    parts.push_back(Format("Python {}{}", python->version(), python->supported() ? "" : ", whose frames are unknown"));
  }
  return Join(parts, "; ");
}

}  // namespace culprit
