// Makes files and folders that their owner can use whatever the umask is. The umask itself is the program's, and all
// its threads share it, so it is left alone.
#pragma once

#include <sys/types.h>

#include <string>

namespace culprit::protocol {

// As mkdir. If the folder exists because another process is just making it, waits until that has made it usable.
bool MakeFolder(const std::string& path, mode_t mode = 0700);

// Creates a file of mode 0600 that did not exist, and opens it for reading and writing. Otherwise as open.
int CreatePrivateFile(const std::string& path);

// Creates such a file with this text, which no reader sees in part. Fails with EEXIST if another came first.
bool PublishFile(const std::string& path, const std::string& text);

}  // namespace culprit::protocol
