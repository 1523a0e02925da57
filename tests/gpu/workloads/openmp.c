// openmp WAY: a mistake with OpenMP's target directives, or under "clean" their everyday uses.
#include <omp.h>
#include <stdlib.h>
#include <string.h>

enum { kCount = 1 << 22, kSmall = 1 << 17 };

struct Grid {
  int count;
  double* cells;
};

static void Scale(double* cells, int count) {
#pragma omp target teams distribute parallel for map(tofrom : cells [0:count])
  for (int i = 0; i < count; ++i) cells[i] *= 2;
}

static double Sum(const double* cells, int count) {
  double sum = 0;
#pragma omp target teams distribute parallel for map(to : cells [0:kCount]) reduction(+ : sum)  // sums
  for (int i = 0; i < count; ++i) sum += cells[i];
  return sum;
}

static void Clean(double* left, double* right) {
#pragma omp target data map(tofrom : left [0:kCount], right [0:kCount])
  for (int step = 0; step < 30; ++step) {
#pragma omp target teams distribute parallel for nowait depend(inout : left[0])
    for (int i = 0; i < kCount; ++i) left[i] += 1;
#pragma omp target teams distribute parallel for nowait depend(inout : right[0])
    for (int i = 0; i < kCount; ++i) right[i] += 1;
#pragma omp taskwait
    Scale(left, kCount);
    Sum(right, kCount);
  }
}

static double Fault(const char* way, double* cells, int one) {
  double value = 0;
  if (strcmp(way, "overrun") == 0) {
    value = Sum(cells, 2 * kCount);
  } else if (strcmp(way, "unmapped") == 0) {
#pragma omp target map(from : value)  // unmapped
    value = cells[one];
  } else if (strcmp(way, "member") == 0) {
    const struct Grid grid = {kCount, cells};
#pragma omp target map(to : grid) map(from : value)  // member
    value = grid.cells[one];
  } else if (strcmp(way, "misaligned") == 0) {
#pragma omp target map(to : cells [0:kCount]) map(from : value)  // misaligned
    value = *(double*)((char*)cells + one);                      // on the GPU
  } else if (strcmp(way, "freed") == 0) {
    double* gone = omp_target_alloc(kCount * sizeof(double), 0);
    omp_target_free(gone, 0);
#pragma omp target is_device_ptr(gone) map(from : value)  // freed
    value = gone[one];
  }
  return value;
}

int main(int argc, char** argv) {
  double* left = calloc(kCount, sizeof(double));
  double* right = calloc(kCount, sizeof(double));
  if (argc != 2 || omp_get_num_devices() == 0) return 2;
  if (strcmp(argv[1], "clean") == 0) {
    Clean(left, right);
  } else if (strcmp(argv[1], "copies") == 0) {
    for (int step = 0; step < 40; ++step) Sum(left, kCount);
  } else if (strcmp(argv[1], "grows") == 0) {
    for (int step = 0; step < 200; ++step) {
      double* cells = calloc(kSmall, sizeof(double));
#pragma omp target enter data map(to : cells [0:kSmall])  // enters
      Scale(cells, kSmall);
    }
  }
  return Fault(argv[1], left, argc - 1) != 0;
}
