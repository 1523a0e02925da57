// Kernels for unread_arguments_test.cc. Most names end in a letter for every eight bytes of the arguments: r where the
// code reads them all, and u where it does not.
struct Fields {
  float *a, *b, *c;
};

struct Padded {
  float* out;
  int count;  // and padding
  float* in;
  float scale;  // likewise
};

struct alignas(16) Aligned {
  float *a, *b, *c, *d;
};

struct __attribute__((packed)) Packed {
  char tag;
  float* unaligned;
  char rest[7];
  float* spare;
};

struct Table {
  float* rows[256];
};

struct Large {
  float* first;
  char middle[8192];
  float* last;
  float* spare;
};

extern "C" {

__global__ void plain_rur(float* out, float* /*unused*/, const float* in) { *out = *in; }
__global__ void empty_uu(float* /*unused*/, float* /*unused*/) {}
__global__ void members_rur(Fields fields) { fields.a[threadIdx.x] = fields.c[threadIdx.x]; }
__global__ void optional_rru(Fields fields) { *fields.a = fields.b != nullptr ? *fields.b : 0; }
__global__ void aligned_rrru(Aligned fields) { *fields.a = *fields.b + *fields.c; }
__global__ void aligned_rrrr(Aligned fields) { *fields.a = *fields.b + *fields.c + *fields.d; }
__global__ void packed_rru(Packed packed) { *packed.unaligned = packed.tag + packed.rest[6]; }
__global__ void numbers_rrr(double* out, double scale, long long add) {
  *out = *out * scale + static_cast<double>(add);
}

__global__ void padded_ruru(Padded job) {
  if (threadIdx.x < job.count) job.out[threadIdx.x] = job.in[threadIdx.x] * job.scale;
}

__global__ void synced_ru(float* cells, float* /*unused*/) {
  __shared__ float tile[64];
  tile[threadIdx.x] = cells[blockIdx.x * blockDim.x + threadIdx.x];
  __syncthreads();
  cells[threadIdx.x] = tile[gridDim.x - threadIdx.x];
}

__global__ void large(Large large) { *large.first = *large.last; }

// These may reach any part.
__global__ void by_thread_all(Table table, float* /*unused*/) { *table.rows[threadIdx.x] = 0; }
__global__ void by_block_all(Table table, float* /*unused*/) { *table.rows[blockIdx.x] = 0; }
__global__ void by_address_all(const __grid_constant__ Fields fields, const void** out) { *out = &fields; }
__global__ void large_by_address_all(const __grid_constant__ Large large, const void** out) { *out = &large; }
}
