// What culprit knows about particular toolkits, libraries and frameworks. The knowledge is data, in libraries.cc.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>

#include "collector/report/report.h"

namespace culprit::libraries {

// Whether --own names the module or source file.
using OwnPatterns = std::span<const std::string>;
bool IsClaimed(const std::string& path, OwnPatterns patterns);

// Modules, by path.
bool IsCudaItself(std::string_view module);
bool IsInstalled(std::string_view module);
bool IsSystem(std::string_view module);
bool IsInterpreter(std::string_view module);
bool IsTensorPool(std::string_view module);   // PyTorch's caching allocator
bool IsThinBinding(std::string_view module);  // hands CUDA's functions to Python one to one

// "PREFIX/lib/" of a file in an installed Python package. conda puts the package's native libraries there.
std::string_view LibraryFolderOf(std::string_view file);

// The library that carries out OpenMP's and OpenACC's directives. GCC's hands a kernel one table of its pointers.
enum class Offloader : uint8_t { kNone, kGcc, kLlvm };
Offloader OffloaderOf(std::string_view module);

// Source files.
bool IsRuntimeSource(std::string_view file);
bool IsBuiltInSource(std::string_view file);  // device code's atomics, loads and the like: CUDA's, clang's or Triton's
bool IsCompilersSupport(std::string_view file);  // arithmetic and start-up code, which a compiler links into anything
bool IsLibrarySource(std::string_view file);
bool IsInstalledPython(std::string_view file);
bool IsInductorsFile(std::string_view path);
bool IsFrameworkPython(std::string_view file);  // it only passes an operator on: PyTorch itself, the standard library
bool HoldsOperators(std::string_view file);     // its functions are named after them
bool IsConsoleScript(const Frame& frame);       // the stub that pip writes for a package's command; needs the source

// The installed package or module that holds the file, and whether it only runs other people's code.
std::string_view PackageOf(std::string_view file);
bool IsLauncherPackage(std::string_view package);

// Functions, by demangled name.
bool IsRuntimeFunction(std::string_view function);
bool IsTemplateLibraryFunction(std::string_view function);
bool IsLanguageGlue(std::string_view function);  // generated between a language and C, as by cgo

// A test framework's or a language's own function, which is linked into the user's program and calls the user's code.
bool IsFrameworkFunction(std::string_view function);
bool IsVendorFunction(std::string_view function);
bool EntersCompiledModel(std::string_view function);  // AOTInductor's, whose library can have any name
bool CreatesHandle(std::string_view function);
bool RunsAtExit(std::string_view function);
bool RunsHelperThread(std::string_view function);
bool StartsPythonThread(std::string_view function);

// Frames, of Python or native.
bool SetsUp(const Frame& frame);
bool TimesWork(const Frame& frame);  // a benchmark's, a profiler's or an autotuner's
bool DoesWork(const Frame& frame);   // an operator, or Python code that is more than a wrapper of CUDA's functions
bool LaunchesForTriton(const Frame& frame);
bool GeneratesKernels(const Frame& frame);      // it writes the source of what it launches
bool InCachingAllocator(const Frame& frame);    // PyTorch's, for device or pinned memory
bool AllocatesWithoutPool(const Frame& frame);  // PyCUDA's, for one array
bool StagesUploads(const Frame& frame);         // CuPy's, which keeps a pinned block and an event per queued upload
bool InOtherFramework(const Frame& frame);      // one with arrays and streams of its own, other than PyTorch
bool InArrayFramework(const Frame& frame);      // PyTorch, CuPy or the like
bool InOtherPackage(const Frame& frame);        // an installed one, but neither such a framework nor CUDA's libraries
bool IsCupyFunction(const Frame& frame);        // a public one, which is to CuPy what an operator is to PyTorch

fact::Facts::KokkosPart KokkosPartOf(const Frame& frame);

// What runs a kernel that its caller wrote. Some pass it any arguments, and the others compile it to fit them.
enum class Launcher : uint8_t { kNone, kUnchecked, kFitting };
Launcher LauncherOf(const Frame& frame);

// The autotuner that times one configuration of a Triton kernel in this frame.
fact::Suspects::Autotuner AutotunerOf(const Frame& frame);

// Kernels, by name. These take a table of tensors that they fill only in part, or reach memory that no argument shows.
bool TakesPointerTable(std::string_view kernel);
bool IsCollective(std::string_view kernel);

// One that Inductor wrote, by its name.
bool IsInductorsKernel(std::string_view kernel);

// A library function that is given its matrices through arrays of pointers in device memory.
bool TakesArraysOfPointers(std::string_view function);

// A type, without qualifiers or a sign, that is known to hold no pointer.
bool HoldsOnlyNumbers(std::string_view type);

// An elementwise kernel of PyTorch's gets its tensors in an array, and its other structs hold numbers. This is the
// array's length, or zero for another type.
size_t OperandsIn(const std::string& type);

// Such a kernel follows every operand, and each of its threads handles a few elements.
bool IsElementwise(std::string_view kernel);

// The backward operator that a function applies, or nothing.
std::string_view BackwardOperator(std::string_view function);

// The PyTorch operator that a function dispatches, or nothing.
std::string_view Operator(std::string_view function);

// The test whose body this frame is, or nothing.
std::string TestName(const Frame& frame, std::string_view caller);

bool WaitsForHelperThreads(std::string_view python_file, std::string_view python_function);

// Whether a function's name or a line of source asks for a wait in so many words.
bool NamesAWait(std::string_view text);

}  // namespace culprit::libraries
