// The trace fuzzer's input: a list of parts, each of them one record or message and the file in which it belongs.
// It is stored as protobuf fields, whose numbers name the files. seeds.py writes the same.
#pragma once

#include <cstdint>
#include <protozero/pbf_reader.hpp>
#include <protozero/pbf_writer.hpp>
#include <string>
#include <string_view>
#include <vector>

namespace culprit::fuzz {

enum File : uint8_t {
  kChoices = 1,  // no file: see Choices
  kLosses,
  kNotes,
  kSymbols,
  kDefinitions,  // this and the following hold records
  kLane1,
  kLane2,
  kLane3,
  kLane1Continued,
  kCheckpoint,
  kFileCount
};

// Added to a file's number for a second process, whose findings are merged with the first one's.
inline constexpr uint32_t kSecondProcess = 16;

// Each byte is taken modulo the number of possibilities.
struct Choices {
  uint8_t versions_back = 0;  // how much older than the current one the trace's format is
  uint8_t switches = 0;
};

struct Part {
  [[nodiscard]] uint32_t file() const { return number % kSecondProcess; }

  uint32_t number = 0;
  std::string_view bytes;
};

// Stops at the first part that cannot be read.
inline std::vector<Part> SplitInput(const uint8_t* data, size_t size) {
  std::vector<Part> parts;
  try {
    protozero::pbf_reader reader(reinterpret_cast<const char*>(data), size);
    while (reader.next() && reader.wire_type() == protozero::pbf_wire_type::length_delimited) {
      const uint32_t number = reader.tag();
      const protozero::data_view bytes = reader.get_view();
      const Part part{number, {bytes.data(), bytes.size()}};
      if (number < 2 * kSecondProcess && part.file() != 0 && part.file() < kFileCount) parts.push_back(part);
    }
  } catch (const protozero::exception&) {
    return parts;
  }
  return parts;
}

inline std::string JoinInput(const std::vector<Part>& parts) {
  std::string input;
  protozero::pbf_writer writer(input);
  for (const Part& part : parts) writer.add_bytes(part.number, part.bytes.data(), part.bytes.size());
  return input;
}

}  // namespace culprit::fuzz
