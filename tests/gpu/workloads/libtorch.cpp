// libtorch without Python: each step's tensor is kept.
#include <ATen/ops/ones.h>

#include <vector>

int main() {
  std::vector<at::Tensor> history;
  for (int step = 0; step < 200; ++step) {
    history.push_back(at::ones({1 << 18}, at::kCUDA));  // grows
  }
}
