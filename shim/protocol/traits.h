// What holds for every call of an operation, and for every object of a resource. The rows are in api/functions.table.
// Code asks a column; it never tests a range of an enum.
#pragma once

#include <cstdint>
#include <iterator>

#include "shim/protocol/wire.h"

namespace culprit::protocol {

// Which calls of an operation can make the host wait, given that their function's `waits` is not "never".
enum class Blocks : uint8_t {
  kNever,
  kByFunction,          // all; with "first-use", only the first for each kernel
  kUnlessNull,          // releasing nothing waits for nothing
  kUnlessOnDevice,      // a copy from device to device is only enqueued
  kUnlessAsynchronous,  // the variant that takes a stream is only enqueued
};

struct OpTraits {
  bool work = false;              // takes a ticket on its stream, and is followed by a marker
  bool runs_code = false;         // runs the program's kernels
  bool transfer = false;          // the driver's own work on memory: `handle` and `source` are addresses
  bool holds_stream = false;      // may keep its stream waiting for something other than the GPU's work on it
  bool always_marked = false;     // gets its marker whatever the marker interval
  bool names_kernel = false;      // may have a kernel and its arguments
  bool in_stream = false;         // takes a place in its stream, if it has one
  bool sync = false;              // waiting is its purpose
  bool query = false;             // asks whether work has finished, without waiting
  bool on_event = false;          // `handle` is an event
  bool on_graph = false;          // changes a graph or an executable graph
  bool reads_last_error = false;  // returns an earlier call's error
  bool stack = false;             // always has a stack; others get one if they can block, fail or load a module
  bool outputs = false;           // `handle` and `bytes` may be known only when it has returned
  bool retained = false;          // may outlive the dropping of old calls, because a live object rests on it
  Blocks blocks = Blocks::kNever;
};

struct ResourceTraits {
  bool addressed = false;         // its handle is an address, and it covers `bytes` from there
  bool allocation = false;        // memory that one call makes usable and one call takes back
  bool host_memory = false;       // lies in the host's memory
  bool part = false;              // may be one piece of a buffer, so that an access past its end can be valid
  bool graph = false;             // a graph or an executable graph
  bool outlives_context = false;  // destroying the context in which it was made leaves it alive
  bool counted = false;           // creating it again adds a reference, which needs a release of its own
  bool ranged_release = false;    // one release ends every object that starts within its `bytes`
};

#include "shim/protocol/trait_rows.inc"

constexpr const OpTraits& TraitsOf(wire::Op op) { return kOpTraits[static_cast<unsigned>(op)]; }

constexpr const ResourceTraits& TraitsOf(wire::Resource resource) {
  return kResourceTraits[static_cast<unsigned>(resource)];
}

}  // namespace culprit::protocol
