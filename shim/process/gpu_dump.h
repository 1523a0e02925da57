// With a GPU dump the program's calls may all succeed: a thread of the driver notices the fault a little later, writes
// the dump and aborts the process.
#pragma once

namespace culprit::shim {

// Keeps an exiting process alive for long enough that this can happen. Call it on the main thread.
void LingerAtExitForDump();

}  // namespace culprit::shim
