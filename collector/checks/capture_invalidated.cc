// The call that broke a stream capture. Every failure with one of the capture errors is judged here.
#include <algorithm>
#include <map>
#include <optional>

#include "collector/checks/describe.h"
#include "collector/report/wording.h"

namespace culprit {
namespace {

class Captures : public Check {
 public:
  using Check::Check;

  void OnExit(const Call& call) override {
    if (call.op() == pb::OP_BEGIN_CAPTURE && call.Succeeded()) open_[CaptureOf(call)] = {call};
    const bool reads_slot = call.op() == pb::OP_GET_LAST_ERROR || call.op() == pb::OP_PEEK_LAST_ERROR;
    if (call.Failed() && !reads_slot && !protocol::IsSticky(call.fields.result())) OnFailure(call);
    if (call.op() != pb::OP_END_CAPTURE || call.fields.result() == protocol::kCaptureWrongThread) return;
    const auto found = open_.find(CaptureOf(call));
    if (found == open_.end()) return;
    Close(found->second, !call.Succeeded(), findings_);
    open_.erase(found);
  }

  void Conclude(const Outcome& outcome, Report& report) const override {
    Findings findings = findings_;
    for (const auto& [id, capture] : open_) {
      const bool gave_up =
          outcome.ending != Ending::kRunning && capture.breaker && protocol::IsCaptureError(capture.breaker->result);
      Close(capture, capture.seen_broken || gave_up, findings);
    }
    for (auto& [key, finding] : findings) {
      finding.fatal =
          finding.kind == Kind::kCaptureInvalidated && outcome.ending != Ending::kRunning && outcome.status != 0;
      report.findings.push_back(std::move(finding));
    }
  }

 private:
  using Findings = std::map<std::tuple<Kind, uint32_t, const pb::Api*>, Finding>;

  struct Failure {
    CallRef call;
    uint32_t result;
    std::string log;
  };

  struct Capture {
    CallRef begin;
    std::optional<Failure> breaker;
    bool seen_broken = false;
    uint64_t later = 0;
  };

  [[nodiscard]] uint64_t CaptureOf(const Call& call) const {
    return scene_.definitions.Stream(call.fields.stream()).capture();
  }

  void OnFailure(const Call& call) {
    const Failure failure{call, call.fields.result(), call.fields.driver_log()};
    const bool capture_error = protocol::IsCaptureError(failure.result);
    const auto own = open_.find(CaptureOf(call));
    if (open_.empty() && capture_error) Add(Kind::kFailedCall, failure, nullptr, findings_);
    for (auto& [id, capture] : open_) {
      const bool inside = own != open_.end() && own->first == id;
      // A forbidden call on any thread can break a capture; any other failure only if it was part of the capture.
      if (!inside && (!capture_error || own != open_.end())) continue;
      const bool symptom = failure.result == protocol::kCaptureInvalidated;
      const bool better = capture.breaker && capture_error && !symptom && !capture.seen_broken &&
                          !protocol::IsCaptureError(capture.breaker->result);
      if (!capture.breaker || better) {
        capture.breaker = failure;
      } else {
        ++capture.later;
      }
      capture.seen_broken = capture.seen_broken || symptom;
    }
  }

  void Close(const Capture& capture, bool broken, Findings& findings) const {
    if (!capture.breaker || (!broken && !protocol::IsCaptureError(capture.breaker->result))) return;
    Add(broken ? Kind::kCaptureInvalidated : Kind::kFailedCall, *capture.breaker, broken ? &capture : nullptr,
        findings);
  }

  void Add(Kind kind, const Failure& failure, const Capture* capture, Findings& findings) const {
    const auto [entry, is_new] = findings.try_emplace({kind, scene_.sites.Of(failure.call).id, failure.call.api});
    Finding& finding = entry->second;
    if (!is_new) {
      ++finding.count;
      return;
    }
    finding = Blame(scene_, kind, capture != nullptr ? Severity::kError : Severity::kNote, failure.call);
    finding.error = ErrorName(failure.result, failure.call.api->driver());
    if (!failure.log.empty())
      finding.evidence.push_back("the driver says: " + failure.log.substr(0, failure.log.find('\n')));
    if (capture == nullptr) {
      finding.message = Format("{} failed with {}", finding.api, finding.error);
      return;
    }
    finding.related.push_back(Relate(scene_, "capture-began", capture->begin));
    const std::string began = At(scene_, capture->begin);
    if (failure.result == protocol::kCaptureInvalidated) {
      finding.message = Format("{} found the stream capture begun at {} broken", finding.api, began);
      finding.evidence.emplace_back("no earlier call was seen to fail, so the cause lies between there and here");
      finding.exact = false;
    } else {
      finding.message =
          Format("{} failed with {} and broke the stream capture begun at {}", finding.api, finding.error, began);
    }
    if (failure.call.tid != capture->begin.tid) {
      finding.evidence.emplace_back(
          "it ran on another thread, which cudaStreamCaptureModeThreadLocal would have allowed");
    }
    if (capture->later != 0)
      finding.evidence.push_back(Format("{} failed for the same reason", Count(capture->later, "later call")));
    finding.advice =
        failure.call.op() == pb::OP_END_CAPTURE
            ? "join every stream that the capture forked, and end it on the stream and thread that began it"
            : "move allocations, frees, waits and uses of the default stream out of the capture";
  }

  std::map<uint64_t, Capture> open_;
  Findings findings_;
};

}  // namespace

std::unique_ptr<Check> CheckCaptures(const Scene& scene) { return std::make_unique<Captures>(scene); }

}  // namespace culprit
