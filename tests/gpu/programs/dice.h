// The random choices of a program that is generated from a seed.
#pragma once

#include <algorithm>
#include <cmath>
#include <numeric>
#include <random>
#include <vector>

// Between 2^low and 2^high, and half the time a power of two.
inline int Power(double low, double high, std::mt19937& random) {
  const double exponent = std::uniform_real_distribution(low, high)(random);
  return static_cast<int>(std::exp2(random() % 2 == 0 ? std::floor(exponent) : exponent));
}

inline std::vector<size_t> Shuffled(size_t count, std::mt19937& random) {
  std::vector<size_t> order(count);
  std::iota(order.begin(), order.end(), 0);
  std::shuffle(order.begin(), order.end(), random);
  return order;
}
