#include "shim/process/gpu_dump.h"

#include <unistd.h>

#include <cstdlib>
#include <string_view>

#include "shim/protocol/layout.h"
#include "shim/protocol/run.h"

namespace culprit::shim {

void EndIfFaultWasSwallowed(const std::string& trace_folder) {
  const std::string dump =
      trace_folder + '/' + protocol::GpuDumpName(protocol::HostName(), static_cast<uint32_t>(getpid()));
  if (access(dump.c_str(), F_OK) != 0) return;
  constexpr std::string_view kMessage = "culprit: the GPU faulted and the dump hid it from the program; ending it\n";
  [[maybe_unused]] const ssize_t written = write(STDERR_FILENO, kMessage.data(), kMessage.size());
  std::abort();
}

}  // namespace culprit::shim
