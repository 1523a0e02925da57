#include "viewer/gate/settings.h"

#include <toml++/toml.h>

#include <algorithm>
#include <functional>
#include <set>

#include "collector/report/text.h"
#include "viewer/input/spelling.h"
#include "viewer/input/values.h"

namespace culprit {
namespace {

namespace fs = std::filesystem;

struct Mistake : std::runtime_error {
  Mistake(const toml::source_region& where, const std::string& what) : runtime_error(what), line(where.begin.line) {}
  uint32_t line;
};

template <typename Read>
auto At(const toml::source_region& where, Read read) {
  try {
    return read();
  } catch (const Problem& problem) {
    throw Mistake(where, problem.what());
  }
}

struct Key {
  std::string_view name;
  std::function<void(const toml::node&)> read;
};

void ReadTable(const toml::node& node, const std::vector<Key>& keys, std::string_view what) {
  if (!node.is_table()) throw Problem(Format("expected a table of {}s", what));
  std::vector<std::string_view> names;
  names.reserve(keys.size());
  for (const Key& key : keys) names.push_back(key.name);
  std::set<size_t> seen;
  for (const auto& entry : *node.as_table()) {
    At(entry.first.source(), [&] {
      const size_t index = LookUp(entry.first.str(), names, what);
      if (!seen.insert(index).second) throw Problem(Format("{} is given twice", names[index]));
      keys[index].read(entry.second);
    });
  }
}

// A list's items, or the one value that stands in its place.
void ForEach(const toml::node& node, const std::function<void(const toml::node&)>& read) {
  if (!node.is_array()) return read(node);
  for (const toml::node& item : *node.as_array()) At(item.source(), [&] { read(item); });
}

std::string Text(const toml::node& node) {
  std::string text = Trim(node.value_or(std::string()));
  if (text.empty()) throw Problem(node.is_string() ? "the text is empty" : "expected text in quotes");
  return text;
}

// For values that are numbers, with or without quotes.
std::string Spelling(const toml::node& node) {
  if (node.is_integer()) return std::to_string(node.value_or(int64_t{0}));
  if (node.is_floating_point()) return Format("{}", node.value_or(0.0));
  if (!node.is_string()) throw Problem("expected a number");
  return Text(node);
}

// "./src/" and "src" are the same.
std::string PathGlob(const std::string& text) {
  const std::string path = fs::path(text).lexically_normal().string();
  return path.size() > 1 && path.ends_with('/') ? path.substr(0, path.size() - 1) : path;
}

void AddGlob(Suppression& suppression, size_t field, const std::string& text) {
  std::vector<std::string>& globs = suppression.globs[field];
  if (field != Suppression::kKind && field != Suppression::kResource) {
    globs.push_back(field == Suppression::kFile ? PathGlob(text) : text);
    return;
  }
  using Names = std::span<const std::string_view>;
  const Names names = field == Suppression::kKind ? Names(kKindNames) : Names(kResourceNames);
  for (const std::string& word : SplitList(text)) {
    if (word.find(':') != std::string::npos) throw Problem(Format("'{}': give kind and resource a line each", word));
    globs.emplace_back(word == "*" ? "*" : names[LookUp(word, names, Suppression::kFieldNames[field])]);
  }
}

Suppression ReadSuppression(const toml::node& node) {
  Suppression suppression;
  suppression.line = node.source().begin.line;
  std::vector<Key> keys = {{"reason", [&](const toml::node& value) { suppression.reason = Text(value); }}};
  for (size_t field = 0; field < Suppression::kFieldNames.size(); ++field) {
    keys.push_back({Suppression::kFieldNames[field], [&, field](const toml::node& value) {
                      ForEach(value, [&](const toml::node& item) { AddGlob(suppression, field, Text(item)); });
                      if (suppression.globs[field].empty()) throw Problem("the list is empty");
                    }});
  }
  ReadTable(node, keys, "suppression key");
  if (suppression.reason.empty()) throw Problem("this suppression gives no reason; add reason = \"...\"");
  if (std::ranges::all_of(suppression.globs, [](const auto& globs) { return globs.empty(); })) {
    throw Problem("this suppression would hide everything; name a kind, api, file or the like");
  }
  return suppression;
}

bool Switch(const toml::node& node) {
  if (!node.is_boolean()) throw Problem("expected true or false");
  return node.value_or(false);
}

void ReadNoSync(const toml::node& node, Settings& settings) {
  NoSyncRange& range = settings.analysis.no_sync_ranges.emplace_back();
  if (node.is_string()) {
    range.name = Text(node);
    return;
  }
  bool required = false;
  ReadTable(node,
            {{"range", [&](const toml::node& value) { range.name = Text(value); }},
             {"required", [&](const toml::node& value) { required = Switch(value); }},
             {"warm-up", [&](const toml::node& value) { range.warm_up = ParseNumber(Spelling(value)); }}},
            "no-sync key");
  if (range.name.empty()) throw Problem("this no-sync names no range; add range = \"...\"");
  if (required) settings.required_ranges.push_back(range.name);
}

void ReadThresholds(const toml::node& node, AnalysisOptions& analysis) {
  ReadTable(node,
            {{"hidden-sync",
              [&](const toml::node& value) {
                analysis.sync_warning_ns = ParseDuration(Spelling(value));
                analysis.sync_threshold_given = true;
              }},
             {"hang", [&](const toml::node& value) { analysis.hang_ns = ParseDuration(Spelling(value)); }},
             {"growth", [&](const toml::node& value) { analysis.growth_steps = ParseNumber(Spelling(value), 2); }}},
            "threshold");
}

void ReadSettings(const toml::table& table, Settings& settings) {
  static constexpr std::array<std::string_view, 3> kWhenUnused = {"report", "fail", "ignore"};
  const auto beside = [&](const toml::node& value) { return PathGlob(settings.file.parent_path() / Text(value)); };
  const auto each = [](const auto& read) { return [read](const toml::node& value) { ForEach(value, read); }; };
  const auto add_own = [&](const toml::node& value) {
    const std::string text = Text(value);
    const bool relative = text == "." || text.starts_with("./") || text.starts_with("../");
    settings.analysis.own.push_back(relative ? beside(value) : text);
  };
  ReadTable(
      table,
      {{"fail-on", each([&](const toml::node& value) { settings.fail_on.Add(Text(value)); })},
       {"baseline", [&](const toml::node& value) { settings.baseline = beside(value); }},
       {"root", [&](const toml::node& value) { settings.root = beside(value); }},
       {"own", each(add_own)},
       {"unused-suppressions",
        [&](const toml::node& value) {
          settings.when_unused = static_cast<WhenUnused>(LookUp(Text(value), kWhenUnused, "choice"));
        }},
       {"thresholds", [&](const toml::node& value) { ReadThresholds(value, settings.analysis); }},
       {"no-sync", each([&](const toml::node& value) { ReadNoSync(value, settings); })},
       {"suppress", each([&](const toml::node& value) { settings.suppressions.push_back(ReadSuppression(value)); })}},
      "setting");
}

}  // namespace

Settings ParseSettings(std::string_view text, const fs::path& file) {
  Settings settings;
  settings.file = file;
  try {
    ReadSettings(toml::parse(text), settings);
  } catch (const toml::parse_error& error) {
    throw Problem(Format("{}:{}: {}", file.string(), error.source().begin.line, error.description()));
  } catch (const Mistake& mistake) {
    throw Problem(Format("{}:{}: {}", file.string(), mistake.line, mistake.what()));
  }
  return settings;
}

}  // namespace culprit
