// The description of a CUDA function and of one call's arguments. functions.table is their source.
#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <vector>

#include "shim/protocol/traits.h"

namespace culprit::shim {

using wire::Direction;
using wire::Op;
using wire::Resource;
using wire::Waits;

// What the few arguments of any length are.
enum class ListKind : uint8_t { kNone, kPieces, kBodies, kPeerDevices, kPeerContexts };

// The members without a comment mean what the fields of the same names mean in pb::Call.
struct Arguments {
  uint64_t handle = 0;
  uint64_t source = 0;
  uint64_t bytes = 0;
  uint64_t handle_span = 0;
  uint64_t source_span = 0;
  uint64_t value = 0;
  uint64_t event = 0;
  uint64_t stream = 0;      // the raw handle
  uint64_t context = 0;     // the raw handle, if the call names one
  uint64_t function = 0;    // what a launch runs, or what a call may have to load
  uint64_t parameters = 0;  // a launch's two ways to pass them
  uint64_t extra = 0;
  const char* kernel_name = nullptr;      // of the kernel that the call looks up
  std::vector<uint64_t>* list = nullptr;  // the caller's, so that its room is used again
  std::array<uint32_t, 7> shape{};
  ListKind list_kind = ListKind::kNone;
  Direction direction = Direction::kUnknown;
  wire::NodeKind node = wire::NodeKind::kUnknown;
  bool bytes_unknown = false;
  bool programmatic = false;  // may start before the previous kernel on its stream has ended
  bool clustered = false;
  bool implicit = false;
  bool external = false;
  bool signals = false;
  bool moved = false;
  bool unknowable = false;

  std::vector<uint64_t>& StartList(ListKind kind) {
    list_kind = kind;
    list->clear();
    return *list;
  }
};

// Reads a call's inputs before it runs, or its outputs once it has `returned` successfully.
using Capture = void (*)(const void* parameters, bool returned, Arguments& out);

// Generated; the first is null.
extern const Capture kCaptures[];  // NOLINT(modernize-avoid-c-arrays): its size depends on the toolkit

// The tables of functions hold no pointers, which the loader would have to fix in every process, with or without CUDA.
using FunctionName = std::array<char, 64>;

struct Api {
  uint16_t capture;  // an index into kCaptures
  uint16_t slot;
  Op op;
  Resource resource;
  Waits waits;
  bool driver;
  bool takes_stream;
  bool per_thread;  // a null stream is the thread's default stream, not the legacy one
  bool default_stream;
  bool getter;
  bool late_getter;
  bool no_result;
  bool peer_access;
  bool outlives_context;
  bool imported;
  bool must_be_ready;
  bool sized_by_driver;
  bool loads_code;
  bool starts_runtime;
  bool gives_kernel;
  bool green;
  bool plain;  // unless it fails, only its name and times are recorded
  bool glue;   // called by compiler-generated code; what matters of it is reported under a public name
  FunctionName name;

  [[nodiscard]] const protocol::OpTraits& traits() const { return protocol::TraitsOf(op); }
  [[nodiscard]] bool UsesStream() const { return takes_stream || default_stream; }
  [[nodiscard]] bool Creates(Resource made) const { return op == Op::kCreate && resource == made; }
  [[nodiscard]] bool Releases(Resource ended) const { return op == Op::kRelease && resource == ended; }
  [[nodiscard]] bool MayEndContext() const { return op == Op::kReset || Releases(Resource::kContext); }
};

// Slots are CUPTI's runtime callback ids, then its driver callback ids, then exports that CUPTI does not describe.
inline constexpr uint32_t kCallbackIds = 2048;
inline constexpr uint32_t kApiSlots = 3 * kCallbackIds;

std::span<const Api> AllApis();

// Generated. A position is an index into kApis plus one, or zero for a slot without a function.
extern const Api kApis[];  // NOLINT(modernize-avoid-c-arrays): its size depends on the toolkit
extern const std::array<uint16_t, kApiSlots> kApiPositions;

inline const Api* FindApi(uint32_t slot) {
  return kApiPositions[slot] != 0 ? &kApis[kApiPositions[slot] - 1] : nullptr;
}

// The patterns of without_row.txt.
std::span<const char* const> FunctionsWithoutRow();

}  // namespace culprit::shim
