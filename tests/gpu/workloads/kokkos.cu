// A Kokkos program that is correct, or goes wrong in the way that its argument names.
#include <Kokkos_Core.hpp>
#include <cmath>
#include <cstdio>
#include <string>

using Cells = Kokkos::View<double*>;
using Range = Kokkos::RangePolicy<Kokkos::Cuda>;

constexpr int kCells = 1 << 22;
constexpr int kPastTheEnd = kCells + (1 << 18);
constexpr int kSteps = 20;

void Relax(const Kokkos::Cuda& space, const Cells& to, const Cells& from, int rounds = 300) {
  const auto relax = KOKKOS_LAMBDA(int i) {
    double value = from(i);
    for (int round = 0; round < rounds; ++round) value = std::sin(value);
    to(i) = value;
  };
  Kokkos::parallel_for(Range(space, 0, kCells), relax);  // relaxes
}

double Sum(const Cells& cells) {
  const auto add = KOKKOS_LAMBDA(int i, double& part) { part += cells(i); };
  double sum = 0;
  Kokkos::parallel_reduce(kCells, add, sum);  // sums
  return sum;
}

void Gather(const Cells& to, const Cells& from, int offset) {
  const auto gather = KOKKOS_LAMBDA(int i) { to(i) = from(i + offset); };
  Kokkos::parallel_for(32, gather);  // gathers
}

void Count(const Cells& cells) {
  const auto count = KOKKOS_LAMBDA(int i) {
    Kokkos::atomic_add(&cells(i), 1.0);  // on the GPU
  };
  Kokkos::parallel_for(32, count);  // counts
}

// Too large to be a kernel's argument.
struct Weigh {
  Cells to;
  Cells from;
  int offset = 0;
  double weights[600] = {};

  KOKKOS_FUNCTION void operator()(int i) const { to(i) = from(i + offset) * weights[i]; }
  void Run(const Kokkos::Cuda& space) const {
    Kokkos::parallel_for(Range(space, 0, 32), *this);  // weighs
  }
};

struct Solver {
  Cells cells;

  void Clear() {
    const auto clear = [this] __host__ __device__(int i) { cells(i) = 0; };
    Kokkos::parallel_for(32, clear);  // clears
  }
};

void Step(const std::string& way, const Cells& a, const Cells& b) {
  Relax({}, b, a);
  if (way == "large") {
    for (int twice = 0; twice < 2; ++twice) Weigh{a, b}.Run({});
  } else if (way == "temporary") {
    const Cells temporary("temporary", 8);  // in each step
  } else if (way == "pageable") {
    const Cells first(b.data(), 8);
    Kokkos::deep_copy(Kokkos::Cuda(), Kokkos::create_mirror_view(first), first);  // on an instance
  } else if (way == "leak") {
    Kokkos::fence();
    new Cells("lost", 8);  // lost
  } else {
    Sum(b);
  }
}

void TwoInstances(const std::string& way, const Cells& a, const Cells& b) {
  cudaStream_t streams[2];
  for (cudaStream_t& stream : streams) cudaStreamCreate(&stream);
  {
    const Kokkos::Cuda one(streams[0]);
    const Kokkos::Cuda other(streams[1]);
    const Cells c("c", kCells);
    Weigh{c, b}.Run(other);
    Kokkos::fence();
    Relax(one, a, b, 3000);
    Weigh{c, c, way == "beside" ? kPastTheEnd : 0}.Run(other);
    Relax(other, c, b);
    Kokkos::fence();
  }
  for (cudaStream_t stream : streams) cudaStreamDestroy(stream);
}

int main(int argc, char** argv) {
  const std::string way = argc > 1 ? argv[1] : "clean";
  const Kokkos::ScopeGuard guard(argc, argv);
  const Cells a("a", kCells);
  const Cells b("b", kCells);  // the last
  const auto host = Kokkos::create_mirror_view(a);
  for (int step = 0; step < kSteps; ++step) {
    Step(way, a, b);
    if (way == "copies") Kokkos::deep_copy(host, b);  // copies
  }
  Kokkos::fence();
  if (way == "overrun") Gather(a, b, kPastTheEnd);
  if (way == "unallocated") Gather(a, {}, 0);
  if (way == "member") Solver{a}.Clear();
  if (way == "misaligned") Count(Cells(reinterpret_cast<double*>(reinterpret_cast<char*>(a.data()) + 4), 32));
  if (way == "clean" || way == "beside") TwoInstances(way, a, b);
  Relax({}, b, a);
  Kokkos::deep_copy(host, b);  // the result
  std::printf("%f\n", host(0));
}
