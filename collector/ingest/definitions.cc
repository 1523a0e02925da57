#include "collector/ingest/definitions.h"

#include <algorithm>

#include "collector/ingest/upgrade.h"
#include "collector/names/signature.h"
#include "collector/names/warp.h"
#include "shim/protocol/addresses.h"
#include "shim/protocol/argument_key.h"
#include "shim/protocol/layout.h"

namespace culprit {
namespace {

constexpr uint32_t kMaxApis = 1 << 16;
constexpr size_t kMaxLanes = 1 << 16;

template <typename Message, typename Use>
bool Parse(const RawRecord& record, Use use) {
  Message message;
  if (!message.ParseFromArray(record.body.data(), static_cast<int>(record.body.size()))) return false;
  use(std::move(message));
  return true;
}

template <typename Map>
bool ParseInto(const RawRecord& record, Map& map) {
  using Message = typename Map::mapped_type;
  return Parse<Message>(record, [&](const Message& message) { map.try_emplace(message.id(), message); });
}

// Of a kernel of Numba's, or without a signature, of Warp's.
std::optional<uint64_t> KeyInSource(const numba::Signature* signature, uint64_t word) {
  return signature != nullptr ? signature->KeyOf(word) : warp::KeyOf(word);
}

}  // namespace

const pb::Api& Definitions::UnknownApi() {
  static const pb::Api* const unknown = [] {
    auto* api = new pb::Api;
    api->set_name("unknown");
    return api;
  }();
  return *unknown;
}

void Definitions::AddModule(pb::Module module) {
  if (module.end() <= module.start()) return;
  const pb::Module& added = modules.emplace_back(std::move(module));
  modules_by_start_.erase(modules_by_start_.lower_bound(added.start()), modules_by_start_.lower_bound(added.end()));
  modules_by_start_[added.start()] = &added;
}

const pb::Module* Definitions::ModuleAt(uint64_t address) const {
  const auto after = modules_by_start_.upper_bound(address);
  const pb::Module* module = after != modules_by_start_.begin() ? std::prev(after)->second : nullptr;
  return module != nullptr && address < module->end() ? module : nullptr;
}

void Definitions::AddStack(const pb::Stack& stack) {
  std::vector<Address> addresses;
  for (const uint64_t pc : stack.pc()) {
    if (addresses.size() == protocol::kMaxStackDepth) break;
    const pb::Module* module = ModuleAt(pc - 1);
    addresses.push_back({module, module != nullptr ? pc - module->bias() : pc});
  }
  stacks_.try_emplace(stack.id(), std::move(addresses));
}

void Definitions::AddKernel(const pb::Kernel& kernel) {
  if (!kernels_.try_emplace(kernel.id(), kernel).second) return;
  if (warp::IsItsName(kernel.name())) warp_kernels_.insert(kernel.id());
  if (auto signature = numba::SignatureOf(Demangle(kernel.name())))
    numba_signatures_[kernel.id()] = std::move(*signature);
}

const numba::Signature* Definitions::NumbaSignature(uint32_t kernel) const {
  const auto found = numba_signatures_.find(kernel);
  return found != numba_signatures_.end() ? &found->second : nullptr;
}

void Definitions::AddUnreadWords(const pb::UnreadWords& words) {
  std::vector<uint64_t>& keys = unread_words_[words.kernel()] = {};
  const numba::Signature* signature = NumbaSignature(words.kernel());
  const bool renumbered = signature != nullptr || warp_kernels_.contains(words.kernel());
  for (const uint64_t key : words.keys()) {
    if (const auto kept = renumbered ? KeyInSource(signature, key) : key) keys.push_back(*kept);
  }
  std::ranges::sort(keys);
}

void Definitions::RenumberArguments(pb::Call& launch) {
  const numba::Signature* signature = NumbaSignature(launch.kernel());
  if (signature == nullptr && !warp_kernels_.contains(launch.kernel())) return;
  auto& pairs = *launch.mutable_arguments();
  if (signature != nullptr && static_cast<size_t>(pairs.size()) != 2 * signature->keys.size()) {
    numba_signatures_.erase(launch.kernel());
    unread_words_.erase(launch.kernel());
    return;
  }
  int end = 0;
  for (int i = 0; i + 1 < pairs.size(); i += 2) {
    const std::optional<uint64_t> key = KeyInSource(signature, pairs[i]);
    if (!key || (protocol::IsInStruct(*key) && !protocol::MayBeAddress(pairs[i + 1]))) continue;
    pairs[end++] = *key;
    pairs[end++] = pairs[i + 1];
  }
  pairs.Truncate(end);
}

StreamDefinition Definitions::Stream(uint32_t id) const {
  const auto found = id != 0 ? std::ranges::lower_bound(streams_, id, {}, &StreamDefinition::id) : streams_.end();
  return found != streams_.end() && found->id == id ? *found : StreamDefinition{id};
}

void Definitions::AddStream(const pb::Stream& stream) {
  const auto at = std::ranges::lower_bound(streams_, stream.id(), {}, &StreamDefinition::id);
  if (at != streams_.end() && at->id == stream.id()) return;
  streams_.insert(at,
                  {stream.id(), stream.context(), stream.parent(), stream.kind(), stream.capture(), stream.graph()});
}

bool Definitions::Add(const RawRecord& record) {
  switch (record.kind) {
    case pb::Record::kHorizon:
      return Parse<pb::Horizon>(record, [&](pb::Horizon message) { horizon = std::move(message); });
    case pb::Record::kProcess:
      return Parse<pb::Process>(record, [&](pb::Process message) { process = std::move(message); });
    case pb::Record::kApi: {
      const size_t known = apis_.size();
      Parse<pb::Api>(record, [&](pb::Api api) {
        if (api.id() >= kMaxApis) return;
        UpgradeApi(api);
        apis_by_id_.resize(std::max<size_t>(apis_by_id_.size(), api.id() + 1));
        const pb::Api& added = apis_.emplace_back(std::move(api));
        apis_by_id_[added.id()] = &added;
      });
      return apis_.size() > known;
    }
    case pb::Record::kModule:
      return Parse<pb::Module>(record, [&](pb::Module module) { AddModule(std::move(module)); });
    case pb::Record::kStack:
      return Parse<pb::Stack>(record, [&](const pb::Stack& stack) { AddStack(stack); });
    case pb::Record::kPythonCode:
      return ParseInto(record, python_codes_);
    case pb::Record::kPythonStack:
      return ParseInto(record, python_stacks_);
    case pb::Record::kInterpreter:
      return Parse<pb::Interpreter>(record, [&](pb::Interpreter message) { interpreter = std::move(message); });
    case pb::Record::kKernel:
      return Parse<pb::Kernel>(record, [&](const pb::Kernel& kernel) { AddKernel(kernel); });
    case pb::Record::kUnreadWords:
      return Parse<pb::UnreadWords>(record, [&](const pb::UnreadWords& words) { AddUnreadWords(words); });
    case pb::Record::kGpuLauncher:
      return Parse<pb::GpuLauncher>(record, [&](const pb::GpuLauncher& one) { gpu_launchers_.insert(one.kernel()); });
    case pb::Record::kStream:
      return Parse<pb::Stream>(record, [&](const pb::Stream& stream) { AddStream(stream); });
    case pb::Record::kContext:
      return ParseInto(record, contexts);
    case pb::Record::kSources:
      return Parse<pb::Sources>(record, [&](const pb::Sources& message) { sources.MergeFrom(message); });
    case pb::Record::kDeviceAssert:
      return Parse<pb::DeviceAssert>(record, [&](const pb::DeviceAssert& message) { device_assert = message.text(); });
    case pb::Record::kKernelsWithout:
      return Parse<pb::KernelsWithout>(record,
                                       [&](const pb::KernelsWithout& more) { kernels_without.MergeFrom(more); });
    case pb::Record::kPointerFollowers:
      return Parse<pb::PointerFollowers>(record,
                                         [&](const pb::PointerFollowers& more) { pointer_followers.MergeFrom(more); });
    case pb::Record::kFaultReport:
      return Parse<pb::FaultReport>(record,
                                    [&](pb::FaultReport report) { fault_reports.push_back(std::move(report)); });
    case pb::Record::kUsedVariable:
      return Parse<pb::UsedVariable>(record, [&](const pb::UsedVariable& variable) {
        used_variables.emplace(std::pair(variable.report_ns(), variable.kernel()), variable);
      });
    case pb::Record::kCodeImage:
      return Parse<pb::CodeImage>(record,
                                  [&](const pb::CodeImage& image) { code_images_[image.id()] += image.piece(); });
    case pb::Record::kEnded:
      return Parse<pb::Ended>(record, [&](pb::Ended message) { ended = std::move(message); });
    case pb::Record::kLane: {
      const size_t known = lanes.size();
      Parse<pb::Lane>(record, [&](const pb::Lane& lane) {
        if (lane.id() > (lanes.empty() ? 0 : lanes.back()) && lanes.size() < kMaxLanes) lanes.push_back(lane.id());
      });
      return lanes.size() > known;  // a lane that is passed over takes its calls with it
    }
    default:
      return true;
  }
}

}  // namespace culprit
