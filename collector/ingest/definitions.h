// What a process's records refer to by number.
#pragma once

#include <algorithm>
#include <cstdint>
#include <deque>
#include <map>
#include <optional>
#include <unordered_map>
#include <unordered_set>
#include <vector>

#include "collector/ingest/lane_reader.h"
#include "collector/names/numba.h"
#include "shim/protocol/trace.pb.h"

namespace culprit {

struct Address {
  const pb::Module* module;  // null outside all known objects
  uint64_t offset;           // of the return address; absolute without a module
};

// pb::Stream, small: every stream that a process ever had keeps one.
struct StreamDefinition {
  uint32_t id = 0;
  uint32_t context = 0;
  uint32_t parent = 0;
  pb::StreamKind kind = pb::STREAM_KIND_BLOCKING;
  uint64_t capture = 0;
  uint64_t graph = 0;
};

class Definitions {
 public:
  // Returns false if the record cannot be understood.
  bool Add(const RawRecord& record);

  // Each of these gives an empty definition for an id that is not known.
  [[nodiscard]] const pb::Api& Api(uint32_t id) const {
    return id < apis_by_id_.size() && apis_by_id_[id] != nullptr ? *apis_by_id_[id] : UnknownApi();
  }
  [[nodiscard]] const std::vector<Address>& Stack(uint32_t id) const { return Lookup(stacks_, id); }
  [[nodiscard]] const pb::PythonStack& PythonStack(uint32_t id) const { return Lookup(python_stacks_, id); }
  [[nodiscard]] const pb::PythonCode& PythonCode(uint32_t id) const { return Lookup(python_codes_, id); }
  [[nodiscard]] const pb::Kernel& Kernel(uint32_t id) const { return Lookup(kernels_, id); }
  [[nodiscard]] StreamDefinition Stream(uint32_t id) const;
  [[nodiscard]] const std::string& CodeImage(uint32_t id) const { return Lookup(code_images_, id); }
  [[nodiscard]] const pb::Context& Context(uint32_t id) const { return Lookup(contexts, id); }

  // Sorted keys, as in pb::Call::arguments.
  [[nodiscard]] const std::vector<uint64_t>& UnreadWords(uint32_t kernel) const {
    return Lookup(unread_words_, kernel);
  }

  // Numbers the arguments of Numba's and Warp's kernels as their source does. One of Numba's that does not fit its
  // signature loses that.
  void RenumberArguments(pb::Call& launch);
  [[nodiscard]] const numba::Signature* NumbaSignature(uint32_t kernel) const;

  // Whether it may launch kernels or graphs itself. Zero stands for a kernel that is not known.
  [[nodiscard]] bool MayLaunch(uint32_t kernel) const {
    return sources.gpu_launches() || (kernel == 0 ? !gpu_launchers_.empty() : gpu_launchers_.contains(kernel));
  }

  // The executable or library whose code or static data lies there, or null.
  [[nodiscard]] const pb::Module* ModuleAt(uint64_t address) const;

  [[nodiscard]] bool Reached(pb::Limit limit) const { return std::ranges::count(sources.limits_reached(), limit) != 0; }

  [[nodiscard]] const std::deque<pb::Api>& apis() const { return apis_; }
  [[nodiscard]] const std::unordered_map<uint32_t, std::vector<Address>>& stacks() const { return stacks_; }
  [[nodiscard]] const std::unordered_map<uint32_t, pb::PythonStack>& python_stacks() const { return python_stacks_; }

  pb::Process process;
  pb::Sources sources;
  std::optional<pb::Interpreter> interpreter;
  std::optional<pb::Ended> ended;
  std::optional<pb::Horizon> horizon;
  std::string device_assert;
  pb::KernelsWithout kernels_without;
  pb::PointerFollowers pointer_followers;
  std::vector<pb::FaultReport> fault_reports;
  std::multimap<std::pair<uint64_t, uint32_t>, pb::UsedVariable> used_variables;  // by their report's time and kernel
  std::vector<uint32_t> lanes;
  std::deque<pb::Module> modules;
  std::map<uint32_t, pb::Context> contexts;
  std::unordered_map<uint32_t, std::string> thread_names;  // by tid

 private:
  template <typename Map>
  static const typename Map::mapped_type& Lookup(const Map& map, uint32_t id) {
    static const typename Map::mapped_type kEmpty;
    const auto found = map.find(id);
    return found != map.end() ? found->second : kEmpty;
  }

  static const pb::Api& UnknownApi();
  void AddModule(pb::Module module);
  void AddStream(const pb::Stream& stream);
  void AddStack(const pb::Stack& stack);
  void AddKernel(const pb::Kernel& kernel);
  void AddUnreadWords(const pb::UnreadWords& words);

  std::deque<pb::Api> apis_;
  std::vector<const pb::Api*> apis_by_id_;
  std::map<uint64_t, const pb::Module*> modules_by_start_;
  std::unordered_map<uint32_t, std::vector<Address>> stacks_;
  std::unordered_map<uint32_t, pb::PythonStack> python_stacks_;
  std::unordered_map<uint32_t, pb::PythonCode> python_codes_;
  std::unordered_map<uint32_t, pb::Kernel> kernels_;
  std::unordered_map<uint32_t, std::vector<uint64_t>> unread_words_;
  std::unordered_map<uint32_t, numba::Signature> numba_signatures_;
  std::unordered_set<uint32_t> warp_kernels_;
  std::unordered_set<uint32_t> gpu_launchers_;
  std::unordered_map<uint32_t, std::string> code_images_;
  std::deque<StreamDefinition> streams_;  // by rising id
};

}  // namespace culprit
