// Writes the parts of a pb::Call into the thread's lane. The exit repeats nothing that the entry has said.
#pragma once

#include <cstdint>
#include <string_view>

#include "shim/progress/markers.h"
#include "shim/record/kernel_arguments.h"
#include "shim/record/open_call.h"
#include "shim/transport/lane.h"

namespace culprit::shim {

// What is known only once a call has returned.
struct CallExit {
  uint32_t result = 0;
  uint32_t correlation = 0;
  uint32_t late_kernel = 0;  // of a launch that never reached the driver
  bool has_outputs = false;
  bool marking = false;
  bool by_word = false;
  bool repeats_failure = false;
  uint64_t time_ns = 0;
  StackIds stacks;
  const Sample* after = nullptr;
  std::string_view driver_log;
};

class CallEncoder {
 public:
  explicit CallEncoder(Lane& lane) : lane_(lane) {}

  void WritePlainEnter(uint32_t api, uint64_t time_ns) {
    written_ = {};
    lane_.WriteTimed(wire::Record::kEnter, time_ns, 0, [&](Encoder& out) { out.Number<1>(wire::Call::kApi, api); });
  }

  void WritePlainExit(uint32_t result, uint64_t time_ns) {
    lane_.WriteTimed(wire::Record::kExit, time_ns, 0, [&](Encoder& out) { out.Rare(wire::Call::kResult, result); });
  }

  // With the kernel and its arguments, if the kernel is known by now.
  void WriteEnter(const OpenCall& call, uint32_t api, StackIds stacks, const Sample* before);

  // For one that is not. `launch` holds the arguments of the call, or of the driver's call inside it.
  void WriteKernel(const OpenCall& call, const Arguments& launch);

  // Of a copy whose size only the driver's call inside it shows.
  void WriteExtents(const Arguments& copy);

  void WriteExit(const OpenCall& call, const CallExit& exit);

 private:
  struct Written {
    const Context* context = nullptr;
    const Stream* stream = nullptr;
    uint64_t ticket = 0;
    uint64_t handle = 0;
  };

  void WriteList(const Arguments& arguments, size_t from);
  void WriteRest(KernelArguments arguments);

  Lane& lane_;
  Written written_;
};

}  // namespace culprit::shim
