// Makes a test program answer the driver's ioctl calls, as the kernel module would. Link it with -lcuda.
#pragma once

#include <sys/syscall.h>
#include <unistd.h>

extern "C" int StandinControl(int fd, void* control);

// NOLINTNEXTLINE(misc-definitions-in-headers, readability-identifier-naming): a program has one source file
extern "C" int ioctl(int fd, unsigned long request, void* argument) {
  return fd < -1 ? StandinControl(fd, argument) : static_cast<int>(syscall(SYS_ioctl, fd, request, argument));
}
