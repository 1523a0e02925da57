// One finding's sentences while they are being written.
#pragma once

#include <set>
#include <string>
#include <string_view>

#include "collector/report/report.h"
#include "collector/report/text.h"

namespace culprit {

// Places go through this, so that it knows which related calls the sentences name and a format need not repeat them.
class Draft {
 public:
  explicit Draft(Finding& finding) : finding_(finding) {}

  [[nodiscard]] const Finding& finding() const { return finding_; }

  template <typename... Values>
  void Message(std::string_view format, const Values&... values) {
    finding_.message += Format(format, values...);
  }
  template <typename... Values>
  void Evidence(std::string_view format, const Values&... values) {
    finding_.evidence.push_back(Format(format, values...));
  }
  // Evidence that the text report shows only with --verbose.
  template <typename... Values>
  void Detail(std::string_view format, const Values&... values) {
    finding_.details.push_back(Format(format, values...));
  }
  void Advise(std::string_view advice);  // after what has been advised so far

  std::string At(const fact::Mention& call);      // "solver.cu:41"
  std::string CallAt(const fact::Mention& call);  // "cudaMemcpy at solver.cu:58"
  std::string Stream(const fact::Stream& stream);
  std::string Pointer(const fact::Pointer& pointer);  // "argument 1 is null"
  std::string Shape();                                // of the finding's launch
  void OmitShape() { finding_.launch_mentioned = true; }

  void MarkMentions();

 private:
  Finding& finding_;
  std::set<std::string> places_;
};

std::string PointerName(const fact::Pointer& pointer);  // "argument 1"
std::string WorkName(const fact::Mention& work);        // the kernel, shortened, or else the API
std::string ObjectName(const fact::Object& object);     // "4 MiB of device memory", "a stream"

// Each of these writes the message, the evidence and the advice for one check's facts.
void WordFault(const fact::Fault& facts, Draft& draft);
void WordHang(const fact::Hang& facts, Draft& draft);
void WordFailure(const fact::Failure& facts, Draft& draft);
void WordCaptureFailure(const fact::CaptureFailure& facts, Draft& draft);
void WordStaleUse(const fact::StaleUse& facts, Draft& draft);
void WordOverrun(const fact::Overrun& facts, Draft& draft);
void WordRace(const fact::Race& facts, Draft& draft);
void WordHostRace(const fact::HostRace& facts, Draft& draft);
void WordEscape(const fact::Escape& facts, Draft& draft);
void WordLeak(const fact::Leak& facts, Draft& draft);
void WordGrowth(const fact::Growth& facts, Draft& draft);
void WordChurn(const fact::Churn& facts, Draft& draft);
void WordHiddenSync(const fact::HiddenSync& facts, Draft& draft);
void WordSlowCopy(const fact::SlowCopy& facts, Draft& draft);
void WordForbiddenSync(const fact::ForbiddenSync& facts, Draft& draft);
void WordUnawaitedDownload(Draft& draft);

// Parts that a finding also says of one that it has superseded.
std::string FaultSentence(const fact::Fault& facts);
void WordGrowthSteps(const fact::Growth& facts, Draft& draft);

// Of a failure for want of memory.
void WordHolders(const fact::Failure& facts, Draft& draft);
void WordRefusal(const fact::Failure& facts, Draft& draft);

}  // namespace culprit
