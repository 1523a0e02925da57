// Sites whose live objects or bytes kept rising while the program worked.
#include <map>
#include <unordered_map>

#include "collector/checks/check.h"
#include "collector/evidence/rise.h"
#include "collector/symbols/libraries.h"

namespace culprit {
namespace {

// Below this, a list of scalar losses is no danger.
constexpr uint64_t kLeastGrownBytes = uint64_t{16} << 20;

class Growth : public Check {
 public:
  using Check::Check;

  void OnExit(const Call& /*call*/) override {
    for (const auto& [fate, object] : model_.state.changes()) {
      Rise& rise = objects_[{model_.sites.Of(object.creation).id, object.creation.api}];
      fate == Fate::kCreated ? rise.Add(object, model_.state.launches()) : rise.Remove(object);
    }
  }

  void OnBlocks(const BlockEvent* event) override {
    const uint64_t launches = model_.state.launches();
    for (const auto& [fate, block] : model_.state.block_changes()) {
      Blocks& blocks = blocks_[block.creation.stack.Key()];
      if (fate == Fate::kCreated) {
        blocks.rise.Add(block, launches);
        continue;
      }
      blocks.rise.Remove(block);
      if (blocks.rise.steps < options_.growth_steps) continue;
      // A cache is emptied by the line that filled it. A leak too is freed in the end, when its owner goes.
      if (event != nullptr && model_.sites.Of(*event).id == model_.sites.Of(block.creation).id) continue;
      if (std::exchange(blocks.freed_at, launches) != launches) blocks.freed = {};
      blocks.freed = {blocks.freed.count + 1, blocks.freed.bytes + block.bytes};
    }
  }

  void Conclude(const Outcome& /*outcome*/, Report& report) const override {
    for (const auto& [key, rise] : objects_) {
      if (!rise.GoesOn(options_.growth_steps, model_.state.launches())) continue;
      const Site& site = model_.sites.Of(rise.example.creation);
      // Each new kernel needs its module, and a compiler that keeps making kernels is not leaking them.
      if (site.installed() && rise.example.resource == pb::RESOURCE_MODULE) continue;
      if (IsHarmless(rise, site)) continue;
      if (site.in_tensor_pool && rise.example.bytes != 0 &&
          model_.definitions.sources.tensors() == pb::TENSORS_RECORDED)
        continue;
      const bool replaces = rise.peak.count < options_.growth_steps;
      if (replaces && rise.peak.bytes < kLeastGrownBytes) continue;
      Finding& finding = report.findings.emplace_back(Describe(rise, rise.peak));
      if (replaces && site.installed()) finding.severity = Severity::kNote;
      finding.facts.mutable_growth()->set_unseen_pool(rise.example.traits().allocation && site.python &&
                                                      model_.holdings.KindOf(rise.example) == HeldAs::kUnseenPool);
      if (!site.handle_creation) continue;
      finding.resource = "library-handle";
      finding.api = site.entry;
    }
    ConcludeBlocks(report);
  }

 private:
  // Of one stack: the layers of a model fill one line with many tensors, but each stack with only a few.
  struct Blocks {
    Rise rise;
    Amount freed;  // by other lines, since launch `freed_at`
    uint64_t freed_at = 0;
  };

  struct Line {
    const Rise* largest = nullptr;
    Amount held;
  };

  // A benchmark has two events for each repetition. An allocator has an event and a block for each freed tensor whose
  // work is still queued, and CuPy for each queued upload, so they rise while the host runs ahead of the GPU.
  [[nodiscard]] bool IsHarmless(const Rise& rise, const Site& site) const {
    const bool is_event = rise.example.resource == pb::RESOURCE_EVENT;
    if (site.timing && is_event) return true;
    const std::vector<Frame> frames = model_.sites.FramesBelowSite(rise.example.creation);
    if ((is_event || rise.example.traits().host_memory) && std::ranges::any_of(frames, libraries::StagesUploads))
      return true;
    return rise.peak.bytes < kLeastGrownBytes && std::ranges::any_of(frames, libraries::InCachingAllocator);
  }

  [[nodiscard]] Finding Describe(const Rise& rise, Amount amount) const {
    Finding finding = Blame(model_, Kind::kGrowth, Severity::kWarning, rise.example.creation);
    finding.resource = ResourceName(rise.example.resource);
    finding.count = amount.count;
    finding.bytes = amount.bytes;
    fact::Growth& facts = *finding.facts.mutable_growth();
    facts.set_steps(rise.steps);
    facts.set_last_step(rise.last_step);
    facts.set_launches(model_.state.launches());
    facts.set_replaces(rise.peak.count < options_.growth_steps);
    return finding;
  }

  // The largest first.
  [[nodiscard]] std::vector<Line> GrowingLines() const {
    const uint64_t launches = model_.state.launches();
    std::map<std::string, Line> by_site;
    for (const auto& [stack, blocks] : blocks_) {
      const Rise& rise = blocks.rise;
      const Amount late = blocks.freed_at >= launches - launches / 100 ? blocks.freed : Amount();
      const Amount held{rise.live.count + late.count, rise.live.bytes + late.bytes};
      if (!rise.GoesOn(options_.growth_steps, launches) || held.bytes < rise.peak.bytes / 3) continue;
      Line& line = by_site[model_.sites.Of(rise.example.creation).key];
      line.held = {line.held.count + held.count, line.held.bytes + held.bytes};
      const auto size = [](const Rise& each) { return std::pair(each.peak.bytes, each.last_step); };
      if (line.largest == nullptr || size(rise) > size(*line.largest)) line.largest = &rise;
    }
    std::vector<Line> lines;
    lines.reserve(by_site.size());
    for (const auto& [site, line] : by_site) lines.push_back(line);
    std::ranges::stable_sort(lines, std::greater(), [](const Line& line) { return line.held.bytes; });
    return lines;
  }

  // One kept result holds its whole graph, from however many lines. Those grow in step, and make one finding.
  void ConcludeBlocks(Report& report) const {
    for (std::vector<Line> lines = GrowingLines(); !lines.empty();) {
      const Line first = lines.front();
      const Rise& rise = *first.largest;
      Finding finding = Describe(rise, first.held);
      fact::Growth& facts = *finding.facts.mutable_growth();
      facts.set_blocks(true);
      facts.set_tensors(rise.example.block_of == Object::Pool::kPyTorch);
      uint64_t bytes = 0;
      std::erase_if(lines, [&](const Line& line) {
        const Rise& other = *line.largest;
        if (std::max(other.first_step, rise.first_step) > std::min(other.last_step, rise.last_step)) return false;
        if (&other != &rise && (other.peak.count < options_.growth_steps) != facts.replaces()) return false;
        bytes += line.held.bytes;
        if (&other == &rise) return true;
        fact::Holder& holder = *facts.add_others();
        *holder.mutable_creation() = Mention(model_, other.example.creation);
        holder.set_count(line.held.count);
        holder.set_bytes(line.held.bytes);
        finding.related.push_back(Relate(model_, Role::kHolder, other.example.creation));
        return true;
      });
      // A library that replaces a tensor by a larger one is keeping a cache, as generate() does.
      if (facts.replaces() && !model_.sites.Of(rise.example.creation).direct) finding.severity = Severity::kNote;
      if (bytes >= kLeastGrownBytes) report.findings.push_back(std::move(finding));
    }
  }

  std::map<std::pair<uint32_t, const pb::Api*>, Rise> objects_;
  std::unordered_map<uint64_t, Blocks> blocks_;
};

}  // namespace

std::unique_ptr<Check> CheckGrowth(const ProcessModel& model, const AnalysisOptions& options) {
  return std::make_unique<Growth>(model, options);
}

}  // namespace culprit
