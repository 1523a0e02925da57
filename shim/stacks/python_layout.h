// Where the CPython in this process keeps what a stack walk needs, found without linking to it.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>

namespace culprit::shim {

struct PythonLayout {
  std::string_view version;
  uint32_t minor = 0;
  bool supported = false;
  const char* (*thread_state)() = nullptr;
  int (*is_finalizing)() = nullptr;

  // Byte offsets.
  size_t thread_frame = 0;  // in 3.11 and 3.12 it leads to a _PyCFrame, which holds the frame
  size_t cframe_frame = 0;
  size_t frame_previous = 0;
  size_t frame_code = 0;
  size_t frame_instruction = 0;  // an index in 3.10, later a pointer
  size_t frame_owner = 0;        // in 3.11, is_entry
  size_t code_file = 0;
  size_t code_name = 0;
  size_t code_first_line = 0;
  size_t code_serial = 0;  // co_version; none before 3.12
  size_t code_line_table = 0;
  size_t code_instructions = 0;
  size_t bytes_size = 16;
  size_t bytes_data = 32;
  size_t string_length = 16;
  size_t string_state = 32;
  size_t ascii_data = 0;
  size_t wide_data = 0;
};

// Null if the process has no interpreter. Takes the loader's lock.
const PythonLayout* FindPythonLayout();

}  // namespace culprit::shim
