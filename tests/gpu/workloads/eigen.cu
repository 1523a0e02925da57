// An expression of Eigen's tensors that is correct, or reads through a null pointer.
#define EIGEN_USE_GPU
#include <string>
#include <unsupported/Eigen/CXX11/Tensor>

using Vector = Eigen::TensorMap<Eigen::Tensor<float, 1>>;

constexpr int kSize = 1 << 24;

int main(int argc, char** argv) {
  const std::string way = argc > 1 ? argv[1] : "clean";
  Eigen::GpuStreamDevice stream;
  const Eigen::GpuDevice device(&stream);
  auto* memory = static_cast<float*>(device.allocate(kSize * sizeof(float)));  // allocates
  Vector to(memory, kSize);
  const Vector from(way == "null" ? nullptr : memory, kSize);
  for (int step = 0; step < 100; ++step) {
    to.device(device) = from.sqrt() + from;  // assigns
    device.synchronize();
  }
  if (way != "leak") device.deallocate(memory);
}
