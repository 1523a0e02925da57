// Reads memory that may be unmapped at any moment. The kernel does it, so it cannot crash.
#pragma once

#include <sys/uio.h>
#include <unistd.h>

#include <cstdint>
#include <optional>

namespace culprit::protocol {

// Returns how many bytes there were before the first page that cannot be read.
inline size_t ReadCarefully(uint64_t address, void* into, size_t bytes) {
  const iovec local{into, bytes};
  const iovec remote{reinterpret_cast<void*>(address), bytes};
  const ssize_t read = process_vm_readv(getpid(), &local, 1, &remote, 1, 0);
  return read > 0 ? static_cast<size_t>(read) : 0;
}

template <typename Value>
std::optional<Value> ReadCarefully(uint64_t address) {
  Value value{};
  return ReadCarefully(address, &value, sizeof value) == sizeof value ? std::optional(value) : std::nullopt;
}

}  // namespace culprit::protocol
