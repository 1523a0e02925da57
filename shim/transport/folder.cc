#include "shim/transport/folder.h"

#include <dirent.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <charconv>

#include "shim/protocol/host.h"
#include "shim/protocol/private_files.h"

namespace culprit::shim {
namespace {

// A thread's file needs a descriptor, and a program with many threads must still have some left for itself.
constexpr int kMaxHeldDescriptors = 32;
std::atomic<int> held_descriptors = 0;

// On these, space that fallocate has promised is there when a page is written, whatever other hosts do.
bool SafeToMap(const std::string& path) {
  constexpr std::array<int64_t, 6> kLocal = {EXT4_SUPER_MAGIC, XFS_SUPER_MAGIC,  TMPFS_MAGIC,
                                             RAMFS_MAGIC,      F2FS_SUPER_MAGIC, OVERLAYFS_SUPER_MAGIC};
  struct statfs status {};
  if (statfs(path.c_str(), &status) != 0) return false;
  // Btrfs copies on write, so a page that is rewritten on a full disk can fault; leave room.
  constexpr uint64_t kRoomBytes = uint64_t{4} << 30;
  if (status.f_type == BTRFS_SUPER_MAGIC) return status.f_bavail * static_cast<uint64_t>(status.f_bsize) > kRoomBytes;
  return std::ranges::find(kLocal, status.f_type) != kLocal.end();
}

// Pages that a write has put into the cache come in large folios, which are mapped in a tenth of the time (ext4 from
// Linux 6.16 on). Larger writes give folios that some kernels map far more slowly. If it fails, mapping merely takes
// longer.
void FillCache(int fd, size_t bytes) {
  static std::array<char, protocol::kUsualChunkBytes> zeros;  // never written, so it takes no memory
  for (size_t at = 0; at < bytes; at += zeros.size()) {
    if (pwrite(fd, zeros.data(), std::min(bytes - at, zeros.size()), static_cast<off_t>(at)) < 0) return;
  }
}

}  // namespace

int MoveHigh(int fd) {
  rlimit limit{};
  getrlimit(RLIMIT_NOFILE, &limit);
  const int moved = fcntl(fd, F_DUPFD_CLOEXEC, static_cast<int>(std::min<rlim_t>(limit.rlim_cur, 1024) * 3 / 4));
  if (moved < 0) return fd;
  close(fd);
  return moved;
}

bool WithinFileSizeLimit(size_t bytes) {
  rlimit limit{};
  if (getrlimit(RLIMIT_FSIZE, &limit) != 0 || bytes <= limit.rlim_cur) return true;
  errno = EFBIG;
  return false;
}

bool MappedFile::Create(const std::string& path, size_t bytes, bool map) {
  if (!WithinFileSizeLimit(bytes)) return false;
  const int fd = protocol::CreatePrivateFile(path);
  if (fd < 0) return false;
  int reserved = -1;
  while (map && (reserved = fallocate(fd, 0, 0, static_cast<off_t>(bytes))) != 0 && errno == EINTR) {
  }
  if (map && reserved != 0 && errno == EOPNOTSUPP) map = false;
  void* memory = MAP_FAILED;
  if (!map) {
    memory = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  } else if (reserved == 0) {
    FillCache(fd, bytes);
    memory = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
  }
  if (memory == MAP_FAILED) {
    const int error = errno;
    close(fd);
    unlink(path.c_str());
    errno = error;
    return false;
  }
  madvise(memory, bytes, MADV_DONTFORK);
  data_ = static_cast<char*>(memory);
  size_ = bytes;
  mapped_ = map;
  if (map) {
    constexpr int kPopulateWrite =
        23;  // MADV_POPULATE_WRITE, since Linux 5.14; one call is cheaper than a fault for each page
    madvise(memory, bytes, kPopulateWrite);
    close(fd);
    return true;
  }
  struct stat status {};
  fstat(fd, &status);
  path_ = path;
  device_ = status.st_dev;
  inode_ = status.st_ino;
  fd_ = MoveHigh(fd);
  if (++held_descriptors > kMaxHeldDescriptors) LetGo();
  return true;
}

void MappedFile::LetGo() {
  if (fd_ < 0) return;
  if (StillOurs()) close(fd_);
  fd_ = -1;
  --held_descriptors;
}

void MappedFile::Close() {
  if (data_ != nullptr) munmap(data_, size_);
  LetGo();
  *this = {};
}

// The program may have closed our descriptor and opened a file of its own under the same number.
bool MappedFile::StillOurs() const {
  struct stat status {};
  return fstat(fd_, &status) == 0 && status.st_dev == device_ && status.st_ino == inode_;
}

bool MappedFile::WriteOut(size_t offset, size_t bytes) {
  if (fd_ >= 0 && !StillOurs()) LetGo();
  const int fd = fd_ >= 0 ? fd_ : open(path_.c_str(), O_WRONLY | O_CLOEXEC);
  if (fd < 0) return false;
  errno = ENOSPC;
  const bool written = pwrite(fd, data_ + offset, bytes, static_cast<off_t>(offset)) == static_cast<ssize_t>(bytes);
  if (fd != fd_) close(fd);
  return written;
}

std::string Folder::Stem(const std::string& trace) {
  const auto pid = static_cast<uint32_t>(getpid());
  const uint64_t start = protocol::ReadProcessStatus(pid).value_or(protocol::ProcessStatus{}).start_ticks;
  return trace + '/' + protocol::HostName() + '-' + std::to_string(pid) + '-' + std::to_string(start) + '-';
}

bool Folder::Create(const std::string& trace) {
  const std::string stem = Stem(trace);
  for (int execs = 0; !protocol::MakeFolder(path_ = stem + std::to_string(execs)); ++execs) {
    if (errno != EEXIST) return false;
  }
  map_ = SafeToMap(path_) && protocol::Variable(protocol::kWriteVariable) != "1";
  return CreateFile(losses_, protocol::kLossesFile, sizeof(protocol::Losses)) && losses_.Publish(0, losses_.size());
}

std::vector<ChunkFile> Folder::ListChunks() const {
  std::vector<ChunkFile> files;
  DIR* const directory = opendir(path_.c_str());
  if (directory == nullptr) return files;
  while (const dirent* entry = readdir(directory)) {  // NOLINT(concurrency-mt-unsafe): the stream is this call's own
    ChunkFile file{entry->d_name};
    const char* const end = file.name.data() + file.name.size();
    const auto [dot, error] = std::from_chars(file.name.data(), end, file.lane);
    struct stat status {};
    if (error != std::errc() || dot == end || std::from_chars(dot + 1, end, file.index).ec != std::errc() ||
        fstatat(dirfd(directory), entry->d_name, &status, 0) != 0) {
      continue;
    }
    file.bytes = static_cast<uint64_t>(status.st_size);
    files.push_back(std::move(file));
  }
  closedir(directory);
  return files;
}

bool Folder::Remove(const ChunkFile& file) const { return unlink((path_ + '/' + file.name).c_str()) == 0; }

void Folder::CountLoss(protocol::Loss loss, int error) {
  auto& counts = reinterpret_cast<protocol::Losses*>(losses_.data())->count;
  counts[loss].fetch_add(1, std::memory_order_relaxed);
  counts[protocol::kLastErrno].store(static_cast<uint64_t>(error), std::memory_order_relaxed);
  losses_.Publish(0, losses_.size());
}

}  // namespace culprit::shim
