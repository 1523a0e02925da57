#include "collector/launch/own_umask.h"
#include "viewer/command/command_line.h"

int main(int argc, char** argv) {
  culprit::KeepOwnersRights();
  return culprit::RunCommandLine({argv + 1, argv + argc});
}
