// Drives a fuzzer in an ordinary build, without libFuzzer and so without feedback: PROGRAM COUNT LAST-INPUT FILE...
// It runs each file as it is, and then COUNT mutants of them, the same ones each time. Each input is saved as
// LAST-INPUT before it runs.
#include <algorithm>
#include <cstdio>
#include <fstream>
#include <iterator>
#include <random>
#include <span>
#include <string>
#include <vector>

#include "tests/fuzz/fuzzer.h"

namespace {

constexpr size_t kRoomToGrow = 4096;
constexpr size_t kMutantsInARow = 8;

std::mt19937 random_numbers(1);  // NOLINT(bugprone-random-generator-seed, bugprone-throwing-static-initialization)

void Run(const std::vector<uint8_t>& input, const char* last_input) {
  std::ofstream(last_input, std::ios::binary)
      .write(reinterpret_cast<const char*>(input.data()), static_cast<std::streamsize>(input.size()));
  LLVMFuzzerTestOneInput(input.data(), input.size());
}

}  // namespace

size_t LLVMFuzzerMutate(uint8_t* data, size_t size, size_t /*max_size*/) {
  if (size == 0) return 0;
  if (random_numbers() % 8 == 0) return random_numbers() % size;
  data[random_numbers() % size] = static_cast<uint8_t>(random_numbers());
  return size;
}

int main(int count, char** words) {
  if (count < 4) return 2;
  std::vector<std::vector<uint8_t>> seeds;
  for (const char* path : std::span(words + 3, words + count)) {
    std::ifstream file(path, std::ios::binary);
    if (!file) return 2;
    Run(seeds.emplace_back(std::istreambuf_iterator<char>(file), std::istreambuf_iterator<char>()), words[2]);
  }
  const size_t mutants = std::stoul(words[1]);
  std::vector<uint8_t> input;
  for (size_t i = 0; i < mutants; ++i) {
    if (i % kMutantsInARow == 0) input = seeds[random_numbers() % seeds.size()];
    const size_t size = input.size();
    input.resize(size + kRoomToGrow);
    input.resize(LLVMFuzzerCustomMutator(input.data(), size, input.size(), static_cast<unsigned>(random_numbers())));
    Run(input, words[2]);
  }
  std::printf("%zu seeds and %zu mutants passed\n", seeds.size(), mutants);
}
