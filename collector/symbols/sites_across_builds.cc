// The part of Sites that lets a baseline recognise a site: who called it, and where it would be without lines.
#include <algorithm>
#include <span>

#include "collector/report/text.h"
#include "collector/symbols/libraries.h"
#include "collector/symbols/sites.h"

namespace culprit {

// A library's header is known by its path. Without lines there is only the function's name to go by.
bool Sites::IsUsersWithoutLines(const Entry& entry) {
  return (entry.owner == Owner::kUser || entry.owner == Owner::kHeader) && !entry.frame.function.empty() &&
         !libraries::IsTemplateLibraryFunction(entry.frame.function);
}

fact::CallPath Sites::Callers(const CallRef& call) {
  constexpr int kMostCallers = 32;
  const std::vector<Entry> entries = Entries(call);
  fact::CallPath path;
  if (entries.empty()) return path;
  const size_t index = SiteIndex(entries);
  for (const Entry& entry : std::span(entries).subspan(index + 1)) {
    const std::string& function = entry.frame.function;
    if (!IsUsersWithoutLines(entry) || libraries::IsFrameworkFunction(function)) continue;
    // How deep a recursion goes depends on the input.
    if (function == entries[index].frame.function || std::ranges::count(path.functions(), function) != 0) continue;
    path.add_functions(function);
    path.add_places(entry.frame.line != 0 ? Format("{}:{}", entry.frame.file, entry.frame.line) : "");
    if (path.functions_size() == kMostCallers) break;
  }
  return path;
}

void Sites::NoteCode(const Site& site, const std::vector<Entry>& entries, size_t index) {
  if (!site.own || site.python || site.frame.line == 0) return;
  const auto note_first = [&](size_t from, bool in_executable, std::map<std::string, std::string>& code) {
    for (size_t i = from; i < entries.size(); ++i) {
      const Entry& entry = entries[i];
      const bool inlined = i + 1 < entries.size() && entries[i + 1].location == entry.location &&
                           entry.location != nullptr && entry.location->frames_size() > 1 &&
                           entry.frame.function != entry.location->frames().rbegin()->function();
      if (entry.module == nullptr || inlined || !IsUsersWithoutLines(entry)) continue;
      if (in_executable && !entry.module->executable()) continue;
      code[Format("{}+{:x}", BaseName(entry.frame.module), entry.frame.offset)] = entry.frame.function;
      return;
    }
  };
  CodeOfSite& code = code_[site.key];
  note_first(0, false, code.own);
  if (!entries[index].module->executable()) note_first(index, true, code.entries);
}

void Sites::AddCode(Finding& finding) const {
  const auto found = code_.find(finding.site_key);
  if (found == code_.end()) return;
  const auto add = [](const auto& functions, auto& list) {
    for (const auto& [address, function] : functions) {
      fact::Code& code = *list.Add();
      code.set_address(address);
      code.set_function(function);
    }
  };
  add(found->second.own, *finding.facts.mutable_site_code());
  add(found->second.entries, *finding.facts.mutable_entry_code());
}

}  // namespace culprit
