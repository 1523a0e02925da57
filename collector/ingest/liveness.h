// What can be learnt of a traced process from outside it.
#pragma once

#include "collector/ingest/definitions.h"
#include "collector/ingest/files.h"
#include "collector/ingest/notes.pb.h"

namespace culprit {

// Which process writes this folder, without reading its other definitions. It has no pid if that is not known yet.
pb::Process ReadIdentity(const fs::path& folder);

// Whether its pid and its clock mean anything here.
bool IsOfThisMachine(const pb::Process& process);

// Whether the process that wrote this folder has since called exec.
bool WasReplaced(const fs::path& folder);

// Whether the process that writes this folder is alive on this machine, and has not replaced itself by an exec.
bool IsRunning(const fs::path& folder, const pb::Process& identity);

// Reads the live process's progress markers and words into `watch`, keeping `since_ns` where a value has not changed.
// Returns false, leaving `watch` as it was, if they cannot be reached.
bool UpdateWatch(const Definitions& definitions, pb::Watch& watch);

// Empty if there are none.
pb::Notes ReadNotes(const fs::path& folder);
bool WriteNotes(const fs::path& folder, const pb::Notes& notes);

}  // namespace culprit
