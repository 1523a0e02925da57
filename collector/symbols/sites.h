// Finds the user's line in a stack, and what the frames below it say about who made the call.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <unordered_map>
#include <vector>

#include "collector/ingest/call.h"
#include "collector/report/report.h"
#include "collector/symbols/libraries.h"
#include "collector/symbols/symbol_store.h"

namespace culprit {

// Whose code a frame is.
enum class Owner : uint8_t {
  kCuda,       // the runtime and the driver, with their header wrappers and launch stubs
  kUser,       // also what the user has claimed
  kHeader,     // a library's template, compiled into the user's binary
  kLibrary,    // a shared library without line information
  kInstalled,  // the toolkit's and the system's libraries, and installed Python packages
};

struct Site {
  Frame frame;
  uint32_t id = 0;                   // equal for stacks with the same site
  std::string key;                   // likewise, and across processes
  bool own = false;                  // the stack has a frame of the user's
  Owner caller = Owner::kInstalled;  // who made the CUDA call itself
  std::string entry;                 // the library function that the user's line called, if any
  std::string backward_operator;
  std::string entry_module;  // and its library

  // Below a Python site: the innermost line of a library, the operator, and a line of the user's own extension.
  std::optional<Frame> library;
  std::string operator_name;
  std::optional<Frame> native;
  uint32_t part = 0;      // like `id`, but it differs with the library's line
  std::string unclaimed;  // without a frame of the user's: what --own would most likely be given
  std::string test;       // the pytest or GoogleTest test that was running
  bool python = false;
  bool handle_creation = false;  // inside a call such as cublasCreate, made by the user's line
  bool set_up = false;
  bool timing = false;  // code that times work made the call itself, and not the work that it times
  bool at_exit = false;
  bool names_a_wait = false;
  bool in_tensor_pool = false;      // PyTorch's allocator made the call
  bool without_pool = false;        // installed code made it for one array alone
  bool in_other_framework = false;  // a Python line made it through CuPy, Numba or the like
  bool in_library_routine = false;  // native code made it for a Python line, and no framework of arrays is on the way
  bool in_vendor_function = false;  // cuBLAS, NCCL or the like made it, whoever called them
  bool direct = false;              // no Python function lies between the site and the call
  // What the user's Python line called.
  libraries::Launcher launcher = libraries::Launcher::kNone;
  libraries::Offloader offloader = libraries::Offloader::kNone;  // it made the call, for a directive or a routine
  fact::Facts::KokkosPart kokkos = fact::Facts::NO_KOKKOS;       // only if the site itself called Kokkos

  [[nodiscard]] bool installed() const { return caller == Owner::kInstalled; }
  [[nodiscard]] bool ByDirective() const { return offloader != libraries::Offloader::kNone; }
};

class Sites {
 public:
  Sites(const Definitions& definitions, SymbolStore& symbols, std::vector<std::string> own_patterns)
      : definitions_(definitions), symbols_(symbols), own_patterns_(std::move(own_patterns)) {}

  const Site& Of(const CallRef& call) {
    const auto found = sites_.find(call.stack.Key());
    return found != sites_.end() ? found->second : Resolve(call);
  }

  // Learns from a launch through the driver. That can move the sites of earlier calls, which keep their ids.
  void OnLaunch(const Call& call);

  // Innermost first, Python frames merged in.
  std::vector<Frame> Stack(const CallRef& call);
  std::vector<Frame> FramesBelowSite(const CallRef& call);

  // Whether the call launches Inductor's copy of a Triton kernel from a file of the user's.
  bool LaunchesCopyOfOwnKernel(const CallRef& call);

  // Replaces a line of such a copy, whoever wrote the kernel, with the line that it was made from, if one is found.
  // Returns the file that Inductor names, unless the launch's stack confirms it.
  std::string MoveToOriginal(Frame& frame, const CallRef& launch);

  // What recognises a finding in another run.
  fact::CallPath Callers(const CallRef& call);
  void AddCode(Finding& finding) const;

  // For a frame that comes from elsewhere than a stack.
  void AddSource(Frame& frame) { frame.source = SourceLine(frame.file, frame.line); }
  const std::string& SourceLine(const std::string& file, uint32_t line) { return symbols_.SourceLine(file, line); }

  // Looks up every address and line of the process, so that the store has them when the binaries are gone.
  void LearnAll();

  [[nodiscard]] const std::vector<std::string>& own_patterns() const { return own_patterns_; }

  // What kept sites from having lines.
  [[nodiscard]] const std::vector<Remark>& remarks() const { return remarks_; }

 private:
  struct Entry {
    Frame frame;
    Owner owner;
    const pb::Module* module;  // null for a Python frame
    const pb::Location* location;
    bool from_native = false;  // a Python frame that native code called
  };

  const Site& Resolve(const CallRef& call);
  std::vector<Entry> Entries(const CallRef& call);
  std::vector<Entry> MergedEntries(const CallRef& call);
  std::vector<Entry> NativeEntries(uint32_t stack);
  std::vector<Entry> PythonEntries(uint32_t stack);
  Owner OwnerOf(const pb::Module& module);
  Owner OwnerOf(const pb::Module& module, const pb::SourceFrame& frame);
  [[nodiscard]] bool IsClaimed(const std::string& path) const;
  void HideLaunchStubs(std::vector<Entry>& entries, bool launch);
  void MarkEnteredLibraries(std::vector<Entry>& entries) const;
  static void MarkLibrariesOfPackages(std::vector<Entry>& entries);
  static bool IsUsersWithoutLines(const Entry& entry);
  void DescribeInside(Site& site, const std::vector<Entry>& entries, size_t index);
  static void DescribeRoutine(Site& site, const std::vector<const Entry*>& below);
  [[nodiscard]] bool IsInMainPackage(const std::string& file) const;
  [[nodiscard]] bool IsOwnPython(const std::string& file, bool is_script = false) const;
  const std::string& OriginalFile(const CallRef& call);  // empty unless it launches a copy
  std::string ReadOriginalFile(const CallRef& call);
  void NoteCode(const Site& site, const std::vector<Entry>& entries, size_t index);
  static size_t SiteIndex(const std::vector<Entry>& entries);

  const Definitions& definitions_;
  SymbolStore& symbols_;
  std::vector<std::string> own_patterns_;
  std::unordered_map<uint64_t, Site> sites_;
  std::unordered_map<std::string, uint32_t> ids_;
  struct CodeOfSite {
    std::map<std::string, std::string> own;  // functions by their addresses
    std::map<std::string, std::string> entries;
  };
  std::unordered_map<std::string, CodeOfSite> code_;  // by the site's key
  std::unordered_map<const pb::Module*, Owner> module_owners_;
  std::unordered_map<uint64_t, std::string> original_files_;  // by stack
  using CallAddress = std::pair<std::string, uint64_t>;       // a module's path, and an offset
  std::map<CallAddress, Frame> directives_;
  std::map<CallAddress, std::vector<CallRef>> directive_calls_;  // one for each stack
  std::set<std::pair<uint64_t, uint32_t>> launches_seen_;        // stacks and their kernels
  std::vector<Remark> remarks_;
};

}  // namespace culprit
