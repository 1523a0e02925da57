// A zstd frame around the message `Conclusion` of stored_fields.h.
#include "collector/follow/stored_report.h"

#include <cstdlib>
#include <protozero/pbf_reader.hpp>
#include <protozero/pbf_writer.hpp>
#include <tuple>
#include <type_traits>
#include <utility>

#include "collector/follow/stored_fields.h"

namespace culprit {
namespace {

constexpr const char* kConclusionFile = "conclusion";
constexpr size_t kMaxConclusionBytes = size_t{256} << 20;

using stored::Conclusion;
using stored::Fields;
using stored::NamesOf;

template <size_t>
struct AnyMember {
  template <typename Member>
  operator Member&() const&& {  // NOLINT(google-explicit-constructor)
    std::abort();
  }
};

template <typename Struct, size_t... kIndices>
constexpr bool HasMembers(std::index_sequence<kIndices...> /*count*/) {
  return requires { Struct{AnyMember<kIndices>{}...}; };
}

template <typename Value>
std::string Encode(Value& value);

template <typename Value>
void Put(protozero::pbf_writer& out, uint32_t field, Value& value) {
  if constexpr (requires { NamesOf(value); }) {
    out.add_string(field, std::string(NamesOf(value)[static_cast<size_t>(value)]));
  } else if constexpr (std::is_scalar_v<Value>) {
    out.add_uint64(field, static_cast<uint64_t>(value));
  } else if constexpr (std::is_same_v<Value, std::string>) {
    out.add_bytes(field, value);
  } else if constexpr (requires { value.has_value(); }) {
    if (value) Put(out, field, *value);
  } else if constexpr (requires { value.emplace_back(); }) {
    for (auto& item : value) Put(out, field, item);
  } else if constexpr (requires { value.SerializeAsString(); }) {
    out.add_bytes(field, value.SerializeAsString());
  } else {
    out.add_bytes(field, Encode(value));
  }
}

template <typename Value>
std::string Encode(Value& value) {
  constexpr size_t kListed = std::tuple_size_v<decltype(Fields(value))>;
  static_assert(HasMembers<Value>(std::make_index_sequence<kListed>()) &&
                    !HasMembers<Value>(std::make_index_sequence<kListed + 1>()),
                "add the new member at the end of its struct's list in stored_fields.h");
  std::string bytes;
  protozero::pbf_writer out(bytes);
  uint32_t field = 0;
  std::apply([&](auto&... members) { (Put(out, ++field, members), ...); }, Fields(value));
  return bytes;
}

void Require(bool sound) {
  if (!sound) throw protozero::exception();
}

std::string_view GetBytes(protozero::pbf_reader& in) {
  Require(in.wire_type() == protozero::pbf_wire_type::length_delimited);
  const protozero::data_view view = in.get_view();
  return {view.data(), view.size()};
}

template <typename Value>
void Decode(std::string_view bytes, Value& value);

template <typename Value>
void Get(protozero::pbf_reader& in, Value& value) {
  if constexpr (requires { NamesOf(value); }) {
    const auto names = NamesOf(value);
    const auto found = std::ranges::find(names, GetBytes(in));
    Require(found != names.end());
    value = static_cast<Value>(found - names.begin());
  } else if constexpr (std::is_scalar_v<Value>) {
    Require(in.wire_type() == protozero::pbf_wire_type::varint);
    value = static_cast<Value>(in.get_uint64());
  } else if constexpr (std::is_same_v<Value, std::string>) {
    value = GetBytes(in);
  } else if constexpr (requires { value.has_value(); }) {
    Get(in, value.emplace());
  } else if constexpr (requires { value.emplace_back(); }) {
    Get(in, value.emplace_back());
  } else if constexpr (requires { value.SerializeAsString(); }) {
    Require(value.ParseFromString(std::string(GetBytes(in))));
  } else {
    Decode(GetBytes(in), value);
  }
}

template <typename Value>
void Decode(std::string_view bytes, Value& value) {
  for (protozero::pbf_reader in(bytes.data(), bytes.size()); in.next();) {
    uint32_t field = 0;
    const auto get_tagged = [&](auto&... members) {
      return ((++field == in.tag() && (Get(in, members), true)) || ...);
    };
    if (!std::apply(get_tagged, Fields(value))) in.skip();
  }
}

}  // namespace

bool StoreReport(const fs::path& folder, const Report& report, const AnalysisOptions& options) {
  Conclusion conclusion{options, report};
  return ReplaceFile(folder / kConclusionFile, Compress(Encode(conclusion)));
}

std::optional<StoredReport> LoadReport(const fs::path& folder, const AnalysisOptions& options) {
  const auto frame = ReadFile(folder / kConclusionFile, kMaxConclusionBytes);
  const auto bytes = frame ? Decompress(*frame, kMaxConclusionBytes) : std::nullopt;
  if (!bytes) return std::nullopt;
  Conclusion conclusion;
  try {
    Decode(*bytes, conclusion);
  } catch (const protozero::exception&) {
    return std::nullopt;
  }
  if (conclusion.report.processes.size() != 1) return std::nullopt;
  AnalysisOptions asked = options;
  return StoredReport{std::move(conclusion.report), Encode(conclusion.options) == Encode(asked)};
}

}  // namespace culprit
