#include "viewer/wording/report_words.h"

#include "collector/symbols/libraries.h"
#include "viewer/wording/draft.h"

namespace culprit {
namespace {

void WordOwnFacts(const Finding& finding, Draft& draft) {
  const fact::Facts& facts = finding.facts;
  if (facts.has_fault()) return WordFault(facts.fault(), draft);
  if (facts.has_hang()) return WordHang(facts.hang(), draft);
  if (facts.has_capture_failure()) return WordCaptureFailure(facts.capture_failure(), draft);
  if (facts.has_failure()) return WordFailure(facts.failure(), draft);
  if (facts.has_stale_use()) return WordStaleUse(facts.stale_use(), draft);
  if (facts.has_overrun()) return WordOverrun(facts.overrun(), draft);
  if (facts.has_race()) return WordRace(facts.race(), draft);
  if (facts.has_host_race()) return WordHostRace(facts.host_race(), draft);
  if (facts.has_escape()) return WordEscape(facts.escape(), draft);
  if (facts.has_leak()) return WordLeak(facts.leak(), draft);
  if (facts.has_growth()) return WordGrowth(facts.growth(), draft);
  if (facts.has_churn()) return WordChurn(facts.churn(), draft);
  if (facts.has_hidden_sync()) return WordHiddenSync(facts.hidden_sync(), draft);
  if (facts.has_slow_copy()) return WordSlowCopy(facts.slow_copy(), draft);
  if (facts.has_forbidden_sync()) return WordForbiddenSync(facts.forbidden_sync(), draft);
  if (finding.kind == Kind::kUnawaitedDownload) WordUnawaitedDownload(draft);
}

void WordFirstRank(const fact::FirstRank& facts, Draft& draft) {
  draft.Evidence("rank {} failed first", facts.rank());
  for (const fact::FirstRank::Victims& victims : facts.victims()) {
    draft.Evidence("{} {} left waiting in {}", victims.ranks_size() == 1 ? "rank" : "ranks",
                   NumberRanges({victims.ranks().begin(), victims.ranks().end()}), draft.CallAt(victims.call()));
  }
}

// "transformers/.../modeling_gpt2.py:576". A file outside any package is a compiler's, and must be found again.
std::string LibraryPlace(const Frame& frame) {
  const std::string_view package = libraries::PackageOf(frame.file);
  if (package.empty()) return Format("{}:{}", frame.file, frame.line);
  std::string place = Place(frame);
  if (frame.file.ends_with(Format("-packages/{}", place.substr(0, place.rfind(':'))))) return place;
  return Format(frame.file.ends_with(Format("/{}/{}", package, BaseName(frame.file))) ? "{}/{}" : "{}/.../{}", package,
                place);
}

void WordInside(const Finding& finding, Draft& draft) {
  const std::string_view in = finding.IsAmongEquals() ? "the first is in" : "in";
  if (finding.facts.has_backward_operator())
    draft.Evidence("{} the backward pass, in {}", in, finding.facts.backward_operator());
  // Inductor names a kernel after the operators in it: triton_poi_fused_add_relu_3.
  constexpr std::string_view kFused = "_fused_";
  const size_t fused = finding.kernel.starts_with("triton_") ? finding.kernel.find(kFused) : std::string::npos;
  std::string what = finding.operator_name;
  if (fused != std::string::npos) {
    what = finding.kernel.substr(fused + kFused.size());
    what = "the compiled " + what.substr(0, what.rfind('_'));
  }
  if (finding.library_site) {
    draft.Evidence("{} {}, from {}", in, what.empty() ? finding.library_site->function : what,
                   LibraryPlace(*finding.library_site));
  } else if (!what.empty() && !finding.CostsTime() && !finding.facts.has_backward_operator()) {
    draft.Evidence("{} {}", in, what);
  }
}

void WordFinding(Finding& finding) {
  const fact::Facts& facts = finding.facts;
  finding.message = finding.advice = "";
  finding.evidence.clear();
  finding.details.clear();
  Draft draft(finding);
  WordInside(finding, draft);
  WordOwnFacts(finding, draft);
  if (facts.incomplete_trace()) {
    draft.Evidence("the trace is incomplete, so {} may be missing from it",
                   facts.has_race() ? "what orders them" : "a new creation");
  }
  if (facts.has_leak() && facts.has_growth()) WordGrowthSteps(facts.growth(), draft);
  if (facts.has_consequence()) draft.Evidence("{}", FaultSentence(facts.consequence()));
  if (facts.has_first_rank()) WordFirstRank(facts.first_rank(), draft);
  if (facts.has_rank_stuck_earlier()) {
    draft.Evidence("rank {} had been stuck since well before, so this one may only have timed out",
                   facts.rank_stuck_earlier());
  }
  if (!finding.thread_name.empty() && !facts.has_backward_operator())
    draft.Evidence("on thread {} ({})", finding.thread, finding.thread_name);
  if (facts.has_unclaimed())
    draft.Evidence("none of the stack counts as your code; if {0} is yours, add --own {0}", facts.unclaimed());
  draft.MarkMentions();
}

std::string CaveatWords(const Caveat& caveat) {
  constexpr std::string_view kBlind = "static runtimes, closed libraries and driver calls were not seen";
  const std::string aside = caveat.detail.empty() ? "" : Format(" ({})", caveat.detail);
  switch (caveat.type) {
    case Caveat::Type::kQuoted:
    case Caveat::Type::kUntraceable:
      return caveat.detail;
    case Caveat::Type::kNoCuda:
      return "no CUDA call was seen: the program made none, or the driver could not start under a static runtime";
    case Caveat::Type::kCuptiOff:
      return Format("CUPTI was switched off, so {}", kBlind);
    case Caveat::Type::kCuptiMissing:
      return Format("CUPTI could not be used{}, so {}; culprit doctor says how to mend that", aside, kBlind);
    case Caveat::Type::kCuptiTaken:
      return Format("another tool has CUPTI{}, so {}", aside, kBlind);
    case Caveat::Type::kCuptiDetached:
      return Format("CUPTI was detached{}; from then on {}", aside, kBlind);
    case Caveat::Type::kCuptiOld:
      return Format(
          "CUPTI{} is older than the runtime, so calls to new functions may be missing; name a newer one with --cupti",
          aside);
    case Caveat::Type::kCuptiLate:
      return "CUDA had started before culprit could attach, so the first calls are missing";
    case Caveat::Type::kLostRecords:
      return Format("{} lost {}{}{}", caveat.subject, Count(caveat.count, "record"), caveat.detail.empty() ? "" : ": ",
                    caveat.detail);
    case Caveat::Type::kDamaged:
      return Format("the trace of {} is damaged: {}", caveat.subject, caveat.detail);
    case Caveat::Type::kRotated:
      return "the oldest calls were dropped to stay within --max-size, and the trace holds no findings for them; "
             "culprit run stores those when the process ends";
    case Caveat::Type::kDroppedAfterFault:
      return "the trace reached --max-size after a device fault, and the calls after that were dropped";
    case Caveat::Type::kStillRunning:
      return Format("{} is still running, so what it does next is not seen", caveat.subject);
    case Caveat::Type::kUntracedProcess:
      return Format("{} used CUDA and is not in the trace: {}{}", caveat.subject, caveat.detail,
                    caveat.count == 0 ? "" : Format("; {} more are missing too", caveat.count));
    case Caveat::Type::kFellBehind:
      return Format(
          "culprit fell behind {}, whose calls were dropped for --max-size before they had been read; raise --max-size",
          caveat.subject);
    case Caveat::Type::kStoredWithOtherOptions:
      return "the oldest calls were dropped to stay within --max-size, and culprit run judged them with other "
             "thresholds, no-sync ranges or --own; give the same ones";
    case Caveat::Type::kUnprovenWaits:
      return Format("{} may have hidden a sync, which cannot be proven without progress markers",
                    Count(caveat.count, "call"));
    case Caveat::Type::kUnprovenFrees:
      return Format(
          "{} may have been in flight when its memory was released, which cannot be proven without progress markers",
          Count(caveat.count, "operation"));
    case Caveat::Type::kUnprovenHang:
      return "a thread may have been waiting for a GPU that hung, which cannot be proven without progress markers";
    case Caveat::Type::kForgottenReleases:
      return Format("{} had to be forgotten, so a use of what they released would not be found",
                    Count(caveat.count, "old release"));
    case Caveat::Type::kDroppedRanges:
      return "more than 1,024 NVTX ranges were open at once, so the oldest were dropped and not checked for syncs";
    case Caveat::Type::kCutRangeName:
      return "an NVTX range's name was cut at 1,024 bytes, so a no-sync pattern may have missed it";
    case Caveat::Type::kTooManyBusyStreams:
      return "more than 8,000 streams were busy at once, so some waits could not be judged";
    case Caveat::Type::kWordsWithdrawn:
      return Format(
          "the driver's progress words proved wrong{}, so waits and suspects are uncertain; run again with "
          "--no-progress-words",
          aside);
    case Caveat::Type::kUnreadDump:
      return Format("the driver wrote a GPU dump in which culprit can find no fault; cuda-gdb may{}", aside);
    case Caveat::Type::kAnalysisFailed:
      return Format("the analysis {}failed: {}", caveat.subject.empty() ? "" : Format("of {} ", caveat.subject),
                    caveat.detail);
  }
  return caveat.detail;
}

std::string RemarkWords(const Remark& remark) {
  constexpr std::string_view kWithoutMarkers =
      "so waits cannot be proven, and a fault's suspects are all the work since the last sync";
  switch (remark.type) {
    case Remark::Type::kMarkersFailed:
      return Format("progress markers did not work ({}), {}", remark.detail, kWithoutMarkers);
    case Remark::Type::kMarkersOff:
      return Format("progress markers were switched off, {}", kWithoutMarkers);
    case Remark::Type::kGpuTimesRefused:
      return "CUPTI refused to record GPU times";
    case Remark::Type::kUnreadablePython:
      return Format("culprit cannot read the frames of Python {}, so its sites are native ones", remark.detail);
    case Remark::Type::kStoredFindings:
      return "the oldest calls were dropped to stay within --max-size; the findings are those that culprit run stored "
             "for the whole run";
    case Remark::Type::kUnknownWork:
      return Format("culprit does not understand {}, so it counts as a suspect that may order anything", remark.detail);
    case Remark::Type::kDeepStacks:
      return "some stacks were cut at 256 frames, so a site may be a library's and not yours";
    case Remark::Type::kCutNames:
      return "some very long names of kernels or Python functions were cut";
    case Remark::Type::kFewChannels:
      return "some progress markers came late or were left out, so that they would hold up no other stream; "
             "a larger CUDA_DEVICE_MAX_CONNECTIONS leaves room for more";
    case Remark::Type::kTensorsOff:
      return "tensors were not recorded (--no-tensors), so only the segments of PyTorch's pool are seen";
    case Remark::Type::kTensorsNotUnderstood:
      return "this version of PyTorch's allocator is not understood, so only its segments are seen, and no tensors";
    case Remark::Type::kBlocksDisagree:
      return "the recorded tensors do not add up to PyTorch's own count, so races between them are only notes";
    case Remark::Type::kUncheckedUploads:
      return "some queued uploads were not checked for a host race: their sources exceed 256 KiB, or 8 MB a second";
    case Remark::Type::kModuleGone:
      return Format("{} is gone or has been rebuilt, so its sites have no lines", remark.detail);
    case Remark::Type::kModuleWithoutLines:
      return Format("{} has no line information there; build it with -g to see files and lines", remark.detail);
  }
  return remark.detail;
}

}  // namespace

Report Worded(Report report) {
  for (Finding& finding : report.findings) WordFinding(finding);
  for (Caveat& caveat : report.caveats) caveat.text = CaveatWords(caveat);
  for (Remark& remark : report.remarks) remark.text = RemarkWords(remark);
  return report;
}

}  // namespace culprit
