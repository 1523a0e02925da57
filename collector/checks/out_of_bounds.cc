// Copies and memsets that leave their allocation.
#include <map>

#include "collector/checks/describe.h"
#include "collector/report/wording.h"

namespace culprit {
namespace {

class OutOfBounds : public Check {
 public:
  using Check::Check;

  void OnExit(const Call& call) override {
    if (call.op() != pb::OP_COPY && call.op() != pb::OP_MEMSET) return;
    const pb::Call& fields = call.fields;
    if (!Overruns(call, "destination", fields.handle(), std::max(fields.handle_span(), fields.bytes()))) {
      Overruns(call, "source", fields.source(), std::max(fields.source_span(), fields.bytes()));
    }
  }

  void Conclude(const Outcome& /*outcome*/, Report& report) const override {
    for (const auto& [key, finding] : findings_) report.findings.push_back(finding);
  }

 private:
  bool Overruns(const Call& call, std::string_view side, uint64_t address, uint64_t span) {
    const Objects& objects = scene_.state.objects();
    const Object* memory = objects.MemoryAt(address);
    if (memory == nullptr || memory->bytes == 0 || span <= memory->end() - address) return false;
    // Mappings and registrations are parts of something larger, which CUDA may let a copy run on into.
    const bool part = memory->resource == pb::RESOURCE_MAPPING || memory->resource == pb::RESOURCE_REGISTERED_MEMORY;
    if (part && (call.fields.result() != protocol::kInvalidValue || objects.MemoryAt(address + span - 1) != nullptr))
      return false;

    const auto [entry, is_new] = findings_.try_emplace({scene_.sites.Of(call).id, call.api});
    Finding& finding = entry->second;
    if (!is_new) {
      ++finding.count;
      return true;
    }
    finding = Blame(scene_, Kind::kOutOfBounds, Severity::kError, call);
    finding.bytes = span - (memory->end() - address);
    finding.message = Format("{} runs {} past the end of its {}", finding.api, Bytes(finding.bytes), side);
    finding.evidence.push_back(Format("it covers {} bytes from offset {} of the {} allocated at {}", span,
                                      address - memory->handle, memory->bytes, At(scene_, memory->creation)));
    if (call.Failed()) {
      finding.error = ErrorName(call.fields.result(), call.api->driver());
      finding.evidence.push_back("CUDA refused it with " + finding.error);
    }
    finding.advice = "compute the allocation's size and this one from the same count and element type";
    finding.related.push_back(Relate(scene_, "allocated", memory->creation));
    return true;
  }

  std::map<std::pair<uint32_t, const pb::Api*>, Finding> findings_;
};

}  // namespace

std::unique_ptr<Check> CheckOutOfBounds(const Scene& scene) { return std::make_unique<OutOfBounds>(scene); }

}  // namespace culprit
