// The part of Sites that says where, inside the libraries that the user's line called, a call was made.
#include <algorithm>
#include <ranges>
#include <span>

#include "collector/report/text.h"
#include "collector/symbols/libraries.h"
#include "collector/symbols/sites.h"

namespace culprit {

// What `python -m` runs is the user's program, even where it is installed.
bool Sites::IsInMainPackage(const std::string& file) const {
  const std::string_view package = libraries::PackageOf(file);
  if (package.empty() || libraries::IsLauncherPackage(package)) return false;
  const auto& command = definitions_.process.command();
  for (int i = 1; i < command.size() && command[i].starts_with('-') && command[i] != "-c"; ++i) {
    if (command[i] == "-X" || command[i] == "-W") {
      ++i;
    } else if (const size_t at = command[i].find('m');
               at != std::string::npos && command[i].find_first_of("-XW", 1) > at) {
      const bool apart = at + 1 == command[i].size() && i + 1 < command.size();
      const std::string module = apart ? command[i + 1] : command[i].substr(at + 1);
      return module.substr(0, module.find('.')) == package;
    }
  }
  return false;
}

bool Sites::IsOwnPython(const std::string& file, bool is_script) const {
  return IsClaimed(file) || IsInMainPackage(file) || !(is_script || libraries::IsInstalledPython(file));
}

// A vendor's library that is linked statically is known by the function through which it was entered. So is a compiled
// model, which can call the user's operators in other modules.
void Sites::MarkEnteredLibraries(std::vector<Entry>& entries) const {
  for (size_t outer = entries.size(); outer-- > 0;) {
    const Entry& entry = entries[outer];
    const bool vendors =
        entry.owner == Owner::kUser && entry.frame.line == 0 && libraries::IsVendorFunction(entry.frame.function);
    if (!vendors && (!libraries::EntersCompiledModel(entry.frame.function) || IsClaimed(entry.frame.module))) continue;
    for (Entry& inner : std::span(entries).first(outer + 1)) {
      if (inner.owner != Owner::kCuda && (vendors || inner.module == entry.module)) inner.owner = Owner::kInstalled;
    }
  }
}

// A library that an installed package calls in its own environment is as installed as the package.
void Sites::MarkLibrariesOfPackages(std::vector<Entry>& entries) {
  if (std::ranges::count(entries, Owner::kLibrary, &Entry::owner) == 0) return;
  std::string_view folder;
  for (Entry& entry : std::views::reverse(entries)) {
    if (entry.owner == Owner::kLibrary) {
      if (!folder.empty() && entry.frame.module.starts_with(folder)) entry.owner = Owner::kInstalled;
    } else if (const std::string_view found = libraries::LibraryFolderOf(entry.frame.Origin());
               !found.empty() || entry.owner == Owner::kUser) {
      folder = found;
    }
  }
}

void Sites::DescribeRoutine(Site& site, const std::vector<const Entry*>& below) {
  const auto in_framework = [](const Entry* entry) { return libraries::InArrayFramework(entry->frame); };
  site.in_library_routine =
      site.python && !below.empty() && below.front()->module != nullptr && std::ranges::none_of(below, in_framework);
  for (const Entry* entry : std::views::reverse(below)) {
    site.kokkos = std::max(site.kokkos, libraries::KokkosPartOf(entry->frame));
    if (site.kokkos == fact::Facts::NO_KOKKOS && entry->owner != Owner::kHeader) break;
  }
}

void Sites::DescribeInside(Site& site, const std::vector<Entry>& entries, size_t index) {
  site.part = site.id;
  for (const Entry& entry : std::span(entries).subspan(site.own ? entries.size() : 0)) {
    const std::string_view package = entry.module == nullptr ? libraries::PackageOf(entry.frame.file) : "";
    if (!package.empty() && !libraries::IsLauncherPackage(package)) site.unclaimed = package;
    if (entry.owner == Owner::kLibrary && !site.python) site.unclaimed = BaseName(entry.frame.module);
  }
  for (const Entry& entry : std::span(entries).first(site.own ? index : entries.size())) {
    site.timing = libraries::TimesWork(entry.frame);
    if (site.timing || libraries::DoesWork(entry.frame)) break;
  }
  if (!site.python) return;
  // Where no line is the user's, the site is the innermost Python line, and the library's may lie outside it.
  for (const Entry& entry : std::span(entries).first(site.own ? index : entries.size())) {
    if (libraries::InOtherFramework(entry.frame)) site.in_other_framework = true;
    if (entry.module != nullptr) {
      const std::string_view name = libraries::Operator(entry.frame.function);
      if (!name.empty()) site.operator_name = name;
      if (entry.owner == Owner::kUser && entry.frame.line != 0 && !site.native) site.native = entry.frame;
    } else if (libraries::IsFrameworkPython(entry.frame.file)) {
      if ((site.operator_name.empty() && libraries::HoldsOperators(entry.frame.file)) ||
          libraries::IsCupyFunction(entry.frame))
        site.operator_name = entry.frame.function;
    } else {
      if (&entry != &entries[index]) site.library = entry.frame;
      break;
    }
  }
  if (site.native) {
    site.native->own = true;
    AddSource(*site.native);
  }
  if (!site.library) return;
  site.part = ids_.try_emplace(Format("{}\n{}:{}", site.key, site.library->file, site.library->line), ids_.size() + 1)
                  .first->second;
}

}  // namespace culprit
