// The offsets are those of CPython's headers on x86-64. tests/process/test_python.py checks them: on each supported
// version it compares thousands of stacks with what the interpreter itself says.
#include "shim/stacks/python_layout.h"

#include <dlfcn.h>

#include <charconv>
#include <cstring>

namespace culprit::shim {
namespace {

template <typename Function>
Function Lookup(const char* name) {
  void* symbol = dlsym(RTLD_DEFAULT, name);
  if (symbol == nullptr) dlerror();  // NOLINT(concurrency-mt-unsafe): per thread; the program must not find our error
  return reinterpret_cast<Function>(symbol);
}

// PyThreadState, PyFrameObject, PyCodeObject and PyASCIIObject, in Include/cpython/.
void Describe310(PythonLayout& layout) {
  layout.thread_frame = 24;
  layout.frame_previous = 24;
  layout.frame_code = 32;
  layout.frame_instruction = 96;
  layout.code_file = 104;
  layout.code_name = 112;
  layout.code_first_line = 40;
  layout.code_line_table = 120;
  layout.ascii_data = 48;
  layout.wide_data = 72;
}

// As before, with _PyCFrame from Include/cpython/pystate.h and _PyInterpreterFrame from
// Include/internal/pycore_frame.h.
void Describe311And312(PythonLayout& layout) {
  const bool older = layout.minor == 11;
  layout.thread_frame = 56;
  layout.cframe_frame = older ? 8 : 0;
  layout.frame_previous = older ? 48 : 8;
  layout.frame_code = older ? 32 : 0;
  layout.frame_instruction = 56;
  layout.frame_owner = older ? 68 : 70;
  layout.code_file = 112;
  layout.code_name = 128;
  layout.code_first_line = older ? 72 : 68;
  layout.code_serial = older ? 0 : 92;
  layout.code_line_table = 136;
  layout.code_instructions = older ? 184 : 192;
  layout.ascii_data = older ? 48 : 40;
  layout.wide_data = older ? 72 : 56;
}

// From 3.13 on the interpreter publishes its offsets in _Py_DebugOffsets, whose own layout depends on the version. It
// is declared in Include/internal/, in pycore_runtime.h for 3.13 and in pycore_debug_offsets.h for 3.14.
bool ReadDebugOffsets(PythonLayout& layout) {
  const auto* table = Lookup<const char*>("_PyRuntime");
  if (table == nullptr || std::memcmp(table, "xdebugpy", 8) != 0) return false;
  const auto at = [&](size_t in_313, size_t in_314) {
    uint64_t value = 0;
    std::memcpy(&value, table + (layout.minor == 13 ? in_313 : in_314), sizeof value);
    return value;
  };
  const bool free_threaded = at(16, 16) != 0;  // its strings keep their kind elsewhere
  layout.thread_frame = at(184, 208);
  layout.frame_previous = at(232, 256);
  layout.frame_code = at(240, 264);
  layout.frame_instruction = at(248, 272);
  layout.frame_owner = at(264, 288);
  layout.code_file = at(280, 320);
  layout.code_name = at(296, 336);
  layout.code_line_table = at(304, 344);
  layout.code_first_line = at(312, 352);
  layout.code_serial = layout.code_first_line + 24;  // not published; six fields further on
  layout.code_instructions = at(344, 384);
  layout.bytes_size = at(520, 600);
  layout.bytes_data = at(528, 608);
  layout.string_state = at(544, 624);
  layout.string_length = at(552, 632);
  layout.ascii_data = at(560, 640);
  layout.wide_data = layout.ascii_data + 16;
  return !free_threaded;
}

}  // namespace

const PythonLayout* FindPythonLayout() {
  const auto version = Lookup<const char* (*)()>("Py_GetVersion");
  if (version == nullptr) return nullptr;
  auto* layout = new PythonLayout;
  layout->version = version();
  layout->version = layout->version.substr(0, layout->version.find(' '));
  if (!layout->version.starts_with("3.")) return layout;
  std::from_chars(layout->version.data() + 2, layout->version.data() + layout->version.size(), layout->minor);
  layout->thread_state = Lookup<const char* (*)()>("PyGILState_GetThisThreadState");
  layout->is_finalizing = Lookup<int (*)()>(layout->minor >= 13 ? "Py_IsFinalizing" : "_Py_IsFinalizing");
  // Until 3.12 the objects of such a build have a larger head. Every build of 3.14 exports the function.
  const bool traces_references = layout->minor <= 12 && Lookup<void*>("_Py_ForgetReference") != nullptr;
  if (layout->thread_state == nullptr || layout->is_finalizing == nullptr || traces_references) return layout;

  layout->supported = layout->minor >= 10 && layout->minor <= 14;
  if (layout->minor == 10) Describe310(*layout);
  if (layout->minor == 11 || layout->minor == 12) Describe311And312(*layout);
  if (layout->minor == 13 || layout->minor == 14) layout->supported = ReadDebugOffsets(*layout);
  return layout;
}

}  // namespace culprit::shim
