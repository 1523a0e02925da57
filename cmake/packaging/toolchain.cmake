# Builds for an old glibc, with conda-forge's compiler and sysroot in CULPRIT_TOOLCHAIN and the system's static libraries.
list(APPEND CMAKE_TRY_COMPILE_PLATFORM_VARIABLES CULPRIT_TOOLCHAIN)
set(CMAKE_CXX_COMPILER "${CULPRIT_TOOLCHAIN}/bin/x86_64-conda-linux-gnu-g++")
set(CMAKE_LIBRARY_PATH /usr/lib/x86_64-linux-gnu)

# Searched last, so that only the third-party headers come from the system, and libc's from the sysroot.
set(CMAKE_CXX_FLAGS_INIT "-idirafter /usr/include")
