// The call that broke a stream capture. Every failure with one of the capture errors is judged here.
#include <algorithm>
#include <map>
#include <optional>

#include "collector/checks/check.h"
#include "collector/symbols/libraries.h"
#include "collector/symbols/operations.h"

namespace culprit {
namespace {

class Captures : public Check {
 public:
  using Check::Check;

  void OnExit(const Call& call) override {
    if (call.op() == pb::OP_BEGIN_CAPTURE && call.Succeeded()) open_[CaptureOf(call)] = {call};
    if (call.Failed() && !call.traits().reads_last_error && !protocol::IsSticky(call.fields.result())) OnFailure(call);
    if (call.op() != pb::OP_END_CAPTURE || call.fields.result() == protocol::kCaptureWrongThread) return;
    const auto found = open_.find(CaptureOf(call));
    if (found == open_.end()) return;
    Close(found->second, !call.Succeeded(), findings_);
    open_.erase(found);
  }

  [[nodiscard]] EndCause ExplainEnd(const Outcome& outcome) const override {
    const bool broken = std::ranges::any_of(
        All(outcome), [](const auto& entry) { return entry.second.kind == Kind::kCaptureInvalidated; });
    return broken && Failed(outcome) ? EndCause::kBrokenCapture : EndCause::kNone;
  }

  void Conclude(const Outcome& outcome, Report& report) const override {
    for (auto& [key, finding] : All(outcome)) {
      finding.fatal = finding.kind == Kind::kCaptureInvalidated && Failed(outcome);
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

  static bool Failed(const Outcome& outcome) { return outcome.ending != Ending::kRunning && outcome.status != 0; }

  // With those of the captures that are still open.
  [[nodiscard]] Findings All(const Outcome& outcome) const {
    Findings findings = findings_;
    for (const auto& [id, capture] : open_) {
      const bool gave_up =
          outcome.ending != Ending::kRunning && capture.breaker && protocol::IsCaptureError(capture.breaker->result);
      Close(capture, capture.seen_broken || gave_up, findings);
    }
    return findings;
  }

  [[nodiscard]] uint64_t CaptureOf(const Call& call) const {
    return model_.definitions.Stream(call.fields.stream()).capture;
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
    const auto [entry, is_new] = findings.try_emplace({kind, model_.sites.Of(failure.call).id, failure.call.api});
    Finding& finding = entry->second;
    if (!is_new) {
      ++finding.count;
      return;
    }
    finding = Blame(model_, kind, capture != nullptr ? Severity::kError : Severity::kNote, failure.call);
    finding.error = ErrorName(failure.result, failure.call.api->driver());
    fact::CaptureFailure& facts = *finding.facts.mutable_capture_failure();
    facts.set_driver_log(failure.log.substr(0, failure.log.find('\n')));
    if (capture == nullptr) return;
    finding.related.push_back(Relate(model_, Role::kCaptureBegan, capture->begin));
    *facts.mutable_began() = Mention(model_, capture->begin);
    facts.set_only_symptom(failure.result == protocol::kCaptureInvalidated);
    facts.set_other_thread(failure.call.tid != capture->begin.tid);
    facts.set_later_failures(capture->later);
    facts.set_at_end(failure.call.op() == pb::OP_END_CAPTURE);
    if (facts.only_symptom()) {
      finding.exact = false;
    } else if (!facts.other_thread() && !facts.at_end()) {
      DescribePurpose(failure.call, facts);
    }
  }

  void DescribePurpose(const CallRef& call, fact::CaptureFailure& facts) const {
    const Site& site = model_.sites.Of(call);
    const std::vector<Frame> frames = model_.sites.FramesBelowSite(call);
    for (const Frame& frame : frames) {
      if (libraries::CreatesHandle(frame.function)) facts.set_handle_creation(frame.function);
    }
    if (!site.installed() || !(call.traits().sync || call.traits().transfer)) return;
    const std::string_view reader = libraries::HiddenReader(frames, site.operator_name);
    if (const auto* operation = libraries::FindReading(frames, site.frame.source, reader)) {
      facts.set_framework(std::string(operation->framework));
      facts.set_operation(std::string(operation->name));
    }
  }

  std::map<uint64_t, Capture> open_;
  Findings findings_;
};

}  // namespace

std::unique_ptr<Check> CheckCaptures(const ProcessModel& model, const AnalysisOptions& options) {
  return std::make_unique<Captures>(model, options);
}

}  // namespace culprit
