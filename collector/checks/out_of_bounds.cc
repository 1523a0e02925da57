// Copies and memsets that leave their allocation.
#include <map>

#include "collector/checks/check.h"

namespace culprit {
namespace {

class OutOfBounds : public Check {
 public:
  using Check::Check;

  void OnExit(const Call& call) override {
    if (!call.traits().transfer) return;
    bool found = false;
    ForEachExtent(call.fields, [&](const Extent& extent) {
      found = found || Overruns(call, !extent.written, extent.address, extent.span);
    });
  }

  void Conclude(const Outcome& /*outcome*/, Report& report) const override {
    for (const auto& [key, finding] : findings_) report.findings.push_back(finding);
  }

 private:
  bool Overruns(const Call& call, bool source, uint64_t address, uint64_t span) {
    const AddressSpace& space = model_.state.memory();
    const Object* memory = space.At(address);
    // A pool itself may move or clear several of its blocks at once.
    if (memory != nullptr && memory->IsBlock() &&
        (model_.state.blocks_disagree() ||
         (memory->block_of == Object::Pool::kDescribed && model_.sites.Of(call).installed())))
      memory = space.AllocationAt(address);
    if (memory == nullptr || memory->bytes == 0 || span <= memory->end() - address) return false;
    // Mappings, registrations, symbols and imports may be parts of something larger, which CUDA lets a copy run on
    // into.
    const bool part =
        memory->traits().part || memory->creation.op() != pb::OP_CREATE || memory->creation.api->imported();
    if (part && (call.fields.result() != protocol::kInvalidValue || space.At(address + span - 1) != nullptr))
      return false;

    const auto [entry, is_new] = findings_.try_emplace({model_.sites.Of(call).id, call.api});
    Finding& finding = entry->second;
    if (!is_new) {
      ++finding.count;
      return true;
    }
    finding = Blame(model_, Kind::kOutOfBounds, Severity::kError, call);
    finding.bytes = span - (memory->end() - address);
    fact::Overrun& facts = *finding.facts.mutable_overrun();
    facts.set_of_source(source);
    facts.set_offset(address - memory->handle);
    facts.set_span(span);
    *facts.mutable_memory() = ObjectFact(model_, *memory);
    if (call.Failed()) facts.set_refusal(finding.error = ErrorName(call.fields.result(), call.api->driver()));
    finding.related.push_back(Relate(model_, Role::kAllocated, memory->creation));
    return true;
  }

  std::map<std::pair<uint32_t, const pb::Api*>, Finding> findings_;
};

}  // namespace

std::unique_ptr<Check> CheckOutOfBounds(const ProcessModel& model, const AnalysisOptions& options) {
  return std::make_unique<OutOfBounds>(model, options);
}

}  // namespace culprit
