#include "collector/symbols/sites.h"

#include <algorithm>
#include <span>

#include "collector/report/text.h"
#include "collector/symbols/libraries.h"
#include "collector/symbols/python_lines.h"

namespace culprit {
namespace {

bool IsStub(const Frame& frame) { return frame.function.find("__device_stub_") != std::string::npos; }

}  // namespace

bool Sites::IsClaimed(const std::string& path) const { return libraries::IsClaimed(path, own_patterns_); }

Owner Sites::OwnerOf(const pb::Module& module) {
  const auto [entry, is_new] = module_owners_.try_emplace(&module, Owner::kLibrary);
  if (!is_new) return entry->second;
  if (libraries::IsCudaItself(module.path())) return entry->second = Owner::kCuda;
  if (IsClaimed(module.path())) return entry->second = Owner::kUser;
  if (module.executable() && !libraries::IsInterpreter(module.path())) return entry->second = Owner::kUser;
  if (libraries::IsInstalled(module.path())) return entry->second = Owner::kInstalled;
  return entry->second = symbols_.HasLines(module) ? Owner::kUser : Owner::kLibrary;
}

Owner Sites::OwnerOf(const pb::Module& module, const pb::SourceFrame& frame) {
  const Owner owner = OwnerOf(module);
  // An extension that was built here has its sources here, wherever it was then installed.
  const bool extension = owner == Owner::kInstalled && frame.line() != 0 &&
                         !libraries::PackageOf(module.path()).empty() && !libraries::IsLibrarySource(frame.file()) &&
                         !libraries::IsRuntimeSource(frame.file()) &&
                         !symbols_.SourceLine(frame.file(), frame.line()).empty();
  if (extension) return libraries::IsRuntimeFunction(frame.function()) ? Owner::kCuda : Owner::kUser;
  if (owner == Owner::kCuda || owner == Owner::kInstalled) return owner;
  if (libraries::IsLanguageGlue(frame.function())) return Owner::kCuda;
  if (libraries::IsRuntimeSource(frame.file()) || libraries::IsRuntimeFunction(frame.function())) return Owner::kCuda;
  if (owner != Owner::kUser || (frame.line() != 0 && IsClaimed(frame.file()))) return owner;
  const bool library = frame.line() != 0 ? libraries::IsLibrarySource(frame.file())
                                         : libraries::IsTemplateLibraryFunction(frame.function());
  return library ? Owner::kHeader : owner;
}

std::vector<Sites::Entry> Sites::NativeEntries(uint32_t stack) {
  std::vector<Entry> entries;
  for (const Address& address : definitions_.Stack(stack)) {
    if (address.module == nullptr) {
      entries.push_back({{.module = "[generated code]", .offset = address.offset},
                         Owner::kInstalled,
                         &pb::Module::default_instance(),
                         &pb::Location::default_instance()});
      continue;
    }
    const size_t first = entries.size();
    const pb::Location& location = symbols_.Locate(*address.module, address.offset);
    for (const pb::SourceFrame& frame : location.frames()) {
      entries.push_back({{frame.function(), frame.file(), frame.line(), {}, address.module->path(), address.offset},
                         first == 0 ? Owner::kCuda : OwnerOf(*address.module, frame),
                         address.module,
                         &location});
    }
    const auto directive = directives_.find({address.module->path(), address.offset});
    if (directive != directives_.end()) entries[first].frame = directive->second;
  }
  MarkEnteredLibraries(entries);
  return entries;
}

std::vector<Sites::Entry> Sites::PythonEntries(uint32_t stack) {
  std::vector<Entry> entries;
  const auto& numbers = definitions_.PythonStack(stack).frames();
  const uint32_t minor = definitions_.interpreter ? definitions_.interpreter->minor() : 0;
  for (int i = 0; i + 1 < numbers.size(); i += 2) {
    const pb::PythonCode& code = definitions_.PythonCode(numbers[i]);
    std::string file = code.file();
    if (!file.starts_with('<')) file = (fs::path(definitions_.process.directory()) / file).lexically_normal().string();
    const bool command_line = file == "<stdin>" || (file == "<string>" && i + 2 == numbers.size());
    Frame frame{code.name(), file, PythonLine(code, minor, numbers[i + 1] / 2)};
    const bool script =
        i + 2 == numbers.size() && !file.ends_with(".py") &&
        libraries::IsConsoleScript({frame.function, file, frame.line, symbols_.SourceLine(file, frame.line)});
    const bool own = command_line || IsOwnPython(file, script);
    entries.push_back(
        {std::move(frame), own ? Owner::kUser : Owner::kInstalled, nullptr, nullptr, numbers[i + 1] % 2 != 0});
  }
  return entries;
}

// nvcc turns <<<>>> into a call of a host function with the kernel's name and line, which calls a stub, which launches.
void Sites::HideLaunchStubs(std::vector<Entry>& entries, bool launch) {
  size_t first = 0;
  while (first < entries.size() && entries[first].owner == Owner::kCuda) ++first;
  const auto hide = [&] {
    const bool has_caller = first + 1 < entries.size() && entries[first + 1].module == entries[first].module;
    if (has_caller) entries[first++].owner = Owner::kCuda;
    return has_caller;
  };
  if (first == 0 || first == entries.size() || entries[first].owner != Owner::kUser) return;
  const Frame& frame = entries[first].frame;
  if (frame.function.empty()) {
    // With no names at all: the stub, and without optimization also the helper before it and the kernel's host
    // function.
    for (int stubs = !launch ? 0 : entries[first].location->unoptimized() ? 3 : 1; stubs > 0 && hide();) --stubs;
    while (entries[first].location->forwarder() && hide()) {
    }
  } else if (frame.line == 0 && LastName(frame.function) == BareName(entries[0].frame.function)) {
    hide();  // cuda_runtime.h's typed overload
  } else if (IsStub(entries[first - 1].frame) &&
             entries[first - 1].frame.function.find(LastName(frame.function)) != std::string::npos &&
             symbols_.SourceLine(frame.file, frame.line).find("<<<") == std::string::npos) {
    entries[first].owner = Owner::kCuda;
  }
}

std::vector<Sites::Entry> Sites::Entries(const CallRef& call) {
  std::vector<Entry> entries = MergedEntries(call);
  MarkLibrariesOfPackages(entries);
  return entries;
}

std::vector<Sites::Entry> Sites::MergedEntries(const CallRef& call) {
  std::vector<Entry> native = NativeEntries(call.stack.native);
  HideLaunchStubs(native, call.api != nullptr && call.api->name() == "cudaLaunchKernel");
  const auto is_helper = [](const Entry& entry) { return libraries::RunsHelperThread(entry.frame.function); };
  if (call.stack.python == 0 || (call.stack.borrowed && std::ranges::none_of(native, is_helper))) return native;

  // Each native frame of the interpreter's loop gives way to the Python frames that it is running.
  std::vector<Entry> python = PythonEntries(call.stack.python);
  // A hook or a recomputation in the backward pass. A thread that Python started works for nobody else.
  if (call.stack.outer != 0 && !python.empty() && !libraries::StartsPythonThread(python.back().frame.function))
    std::ranges::move(PythonEntries(call.stack.outer), std::back_inserter(python));
  std::vector<Entry> merged;
  auto next = python.begin();
  for (Entry& entry : native) {
    if (entry.frame.function == "_PyEval_EvalFrameDefault") {
      for (bool entered = false; !entered && next != python.end(); ++next) {
        entered = merged.emplace_back(std::move(*next)).from_native;
      }
    } else if (!libraries::IsInterpreter(entry.frame.module) || libraries::RunsAtExit(entry.frame.function)) {
      merged.push_back(std::move(entry));
    }
  }
  merged.insert(merged.end(), std::make_move_iterator(next), std::make_move_iterator(python.end()));
  return merged;
}

size_t Sites::SiteIndex(const std::vector<Entry>& entries) {
  const auto first = [&](auto wanted) {
    return static_cast<size_t>(std::ranges::find_if(entries, wanted) - entries.begin());
  };
  for (const size_t index : {
           first([](const Entry& e) { return e.owner == Owner::kUser && e.module == nullptr; }),
           first([](const Entry& e) { return e.owner == Owner::kUser; }),
           first([](const Entry& e) { return e.module == nullptr; }),
           first([](const Entry& e) { return e.owner != Owner::kCuda && e.owner != Owner::kHeader; }),
       }) {
    if (index < entries.size()) return index;
  }
  return entries.size() - 1;
}

const Site& Sites::Resolve(const CallRef& call) {
  Site& site = sites_[call.stack.Key()];
  const std::vector<Entry> entries = Entries(call);
  if (entries.empty()) {
    site.caller = Owner::kLibrary;
    return site;
  }
  const size_t index = SiteIndex(entries);
  const Entry& chosen = entries[index];
  site.frame = chosen.frame;
  site.frame.own = site.own = chosen.owner == Owner::kUser;
  site.frame.source = symbols_.SourceLine(site.frame.file, site.frame.line);
  site.python = chosen.module == nullptr;
  site.key = site.frame.line != 0 ? Format("{}:{}", site.frame.file, site.frame.line) : Place(site.frame);
  NoteCode(site, entries, index);

  std::vector<const Entry*> below;  // between CUDA and the site
  for (const Entry& entry : std::span(entries).first(index)) {
    if (entry.owner != Owner::kCuda) below.push_back(&entry);
    site.set_up = site.set_up || libraries::SetsUp(entry.frame);
    site.without_pool = site.without_pool || libraries::AllocatesWithoutPool(entry.frame);
    site.in_vendor_function = site.in_vendor_function || libraries::IsVendorFunction(entry.frame.function);
    if (site.backward_operator.empty()) site.backward_operator = libraries::BackwardOperator(entry.frame.function);
  }
  site.caller = below.empty() ? chosen.owner : below.front()->owner;
  // Of a block, a Python stack is all there is.
  if (call.stack.native == 0 && site.python) site.caller = Owner::kInstalled;
  site.in_tensor_pool =
      std::ranges::any_of(entries, [](const Entry& e) { return libraries::IsTensorPool(e.frame.module); });
  site.direct = std::ranges::none_of(below, [](const Entry* entry) { return entry->module == nullptr; });
  const auto is_binding = [](const Entry* entry) { return libraries::IsThinBinding(entry->frame.module); };
  if (site.own && site.python && call.stack.native != 0 && std::ranges::all_of(below, is_binding))
    site.caller = Owner::kUser;
  if (!below.empty()) {
    const Frame& called = below.back()->frame;
    site.entry = called.function;
    site.offloader = libraries::OffloaderOf(below.front()->frame.module);
    site.entry_module = BaseName(called.module);
    if (site.own && site.python) site.launcher = libraries::LauncherOf(called);
  }
  const bool may_move = site.offloader == libraries::Offloader::kLlvm && !site.python;  // in OnLaunch
  if (may_move) directive_calls_[{site.frame.module, site.frame.offset}].push_back(call);
  const std::string identity = may_move ? Format("{}+{}", site.frame.module, site.frame.offset) : site.key;
  site.id = ids_.try_emplace(identity, ids_.size() + 1).first->second;
  DescribeInside(site, entries, index);
  DescribeRoutine(site, below);
  site.handle_creation = site.own && libraries::CreatesHandle(site.entry);
  site.names_a_wait = libraries::NamesAWait(BareName(site.entry)) ||
                      (site.python && libraries::NamesAWait(site.frame.source.substr(0, site.frame.source.find('#'))));
  site.at_exit = std::ranges::any_of(entries, [](const Entry& e) { return libraries::RunsAtExit(e.frame.function); });

  for (size_t i = 0; i < entries.size() && site.test.empty(); ++i) {
    site.test = libraries::TestName(entries[i].frame, i + 1 < entries.size() ? entries[i + 1].frame.function : "");
  }

  const bool lost_directive = site.ByDirective() && !site.frame.file.empty();  // -g would not help
  if (site.own && site.frame.line == 0 && chosen.module != nullptr && !lost_directive) {
    const Remark remark{
        symbols_.IsMissing(*chosen.module) ? Remark::Type::kModuleGone : Remark::Type::kModuleWithoutLines,
        BaseName(site.frame.module)};
    if (std::ranges::find(remarks_, remark) == remarks_.end()) remarks_.push_back(remark);
  }
  return site;
}

std::vector<Frame> Sites::Stack(const CallRef& call) {
  std::vector<Frame> frames;
  for (Entry& entry : Entries(call)) {
    entry.frame.own = entry.owner == Owner::kUser;
    if (entry.frame.own) entry.frame.source = symbols_.SourceLine(entry.frame.file, entry.frame.line);
    frames.push_back(std::move(entry.frame));
  }
  return frames;
}

std::vector<Frame> Sites::FramesBelowSite(const CallRef& call) {
  std::vector<Entry> entries = Entries(call);
  std::vector<Frame> frames;
  for (Entry& entry : std::span(entries).first(entries.empty() ? 0 : SiteIndex(entries))) {
    entry.frame.own = entry.owner == Owner::kUser;
    frames.push_back(std::move(entry.frame));
  }
  return frames;
}

void Sites::LearnAll() {
  const auto learn = [&](const std::string& file, uint32_t line) {
    if (!libraries::IsLibrarySource(file)) symbols_.SourceLine(file, line);
  };
  std::unordered_map<const pb::Location*, bool> seen;
  for (const auto& [id, stack] : definitions_.stacks()) {
    for (const Address& address : stack) {
      if (address.module == nullptr) continue;
      const pb::Location& location = symbols_.Locate(*address.module, address.offset);
      if (OwnerOf(*address.module) != Owner::kUser || !seen.try_emplace(&location).second) continue;
      for (const pb::SourceFrame& frame : location.frames()) learn(frame.file(), frame.line());
    }
  }
  for (const auto& [id, stack] : definitions_.python_stacks()) {
    for (const Entry& entry : PythonEntries(id)) {
      if (entry.owner == Owner::kUser) symbols_.SourceLine(entry.frame.file, entry.frame.line);
    }
  }
}

}  // namespace culprit
