// Before glibc 2.33 these were no symbols of libc.so, but static libraries built on a newer system call them.
#include <fcntl.h>
#include <sys/syscall.h>
#include <unistd.h>

#if !__GLIBC_PREREQ(2, 33)
// The kernel's struct stat is libc's on x86-64.
extern "C" {

int ForwardStat(const char* path, void* status) __asm__("stat");
int ForwardStat(const char* path, void* status) {
  return static_cast<int>(syscall(SYS_newfstatat, AT_FDCWD, path, status, 0));
}

int ForwardFstat(int fd, void* status) __asm__("fstat");
int ForwardFstat(int fd, void* status) { return static_cast<int>(syscall(SYS_fstat, fd, status)); }
}
#endif
