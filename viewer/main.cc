#include "viewer/command/command_line.h"

int main(int argc, char** argv) { return culprit::RunCommandLine({argv + 1, argv + argc}); }
