#include "shim/record/loaded_code.h"

#include <algorithm>
#include <vector>

#include "shim/driver/driver.h"

namespace culprit::shim {
namespace {

constexpr size_t kMostLineBytes = size_t{128} << 20;

thread_local uint32_t last_loaded = 0;

}  // namespace

void LoadedCode::OnLoad(uint32_t context, uint32_t id, const Cubin& cubin, const DeviceCode& code) {
  last_loaded = id;
  const auto image = std::make_shared<Image>();
  image->context = context;
  image->has_callees = code.HasCallees();
  if (code.has_lines) image->lines = KeepOnlyLines(cubin);
  for (const DeviceCode::Function& function : code.functions) image->bytes[NameHash(function.name)] = function.bytes;
  for (const std::string_view name : code.trapping_functions) image->trapping_functions.insert(NameHash(name));
  for (const auto& [name, numbers] : code.asserting_code) image->asserting_code[NameHash(name)] = numbers;
  for (const std::string_view text : code.strings) image->strings.insert(NameHash(text));
  image->uses = MemoryUses(cubin);
  const std::lock_guard lock(mutex_);
  if (const auto earlier = images_.find(last_loaded); earlier != images_.end()) Forget(earlier);
  image->number = ++last_number_;
  image->lines_dropped = line_bytes_ + image->lines.size() > kMostLineBytes;
  if (image->lines_dropped) std::string().swap(image->lines);
  line_bytes_ += image->lines.size();
  for (const auto& [name, bytes] : image->bytes) unnamed_.emplace(name, image);
  images_[last_loaded] = image;
}

void LoadedCode::DropNames(const Image& image) {
  for (const auto& [name, bytes] : image.bytes) {
    const auto [first, end] = unnamed_.equal_range(name);
    const auto entry = std::find_if(first, end, [&](const auto& each) { return each.second.get() == &image; });
    if (entry != end) unnamed_.erase(entry);
  }
}

void LoadedCode::Name(const std::shared_ptr<Image>& image, uint64_t module) {
  if (image->module != 0 || module == 0) return;
  DropNames(*image);
  by_module_[image->module = module] = image;
}

LoadedCode::Images::iterator LoadedCode::Forget(Images::iterator entry) {
  const Image& image = *entry->second;
  for (const uint64_t function : image.functions) functions_.erase(function);
  if (image.module == 0) DropNames(image);
  by_module_.erase(image.module);
  line_bytes_ -= image.lines.size();
  return images_.erase(entry);
}

void LoadedCode::OnUnload(uint32_t id) {
  const std::lock_guard lock(mutex_);
  if (const auto entry = images_.find(id); entry != images_.end()) Forget(entry);
}

void LoadedCode::OnContextDestroyed(uint32_t context) {
  const std::lock_guard lock(mutex_);
  for (auto entry = images_.begin(); entry != images_.end();)
    entry = entry->second->context == context ? Forget(entry) : std::next(entry);
  std::erase_if(noted_, [&](const auto& entry) { return entry.second == context; });
}

void LoadedCode::NameLastModule(uint64_t module) {
  const std::lock_guard lock(mutex_);
  if (const auto entry = images_.find(last_loaded); entry != images_.end()) Name(entry->second, module);
}

std::vector<std::shared_ptr<LoadedCode::Image>> LoadedCode::ImagesWith(uint64_t name, uint32_t context,
                                                                       uint64_t module) const {
  std::vector<std::shared_ptr<Image>> found;
  if (const auto named = by_module_.find(module); named != by_module_.end()) {
    if (named->second->bytes.contains(name)) found.push_back(named->second);
    return found;
  }
  for (auto [entry, end] = unnamed_.equal_range(name); entry != end; ++entry) {
    if (entry->second->context == context) found.push_back(entry->second);
  }
  return found;
}

void LoadedCode::AddFunction(const Kernel& kernel, uint64_t handle, const Context& context, bool launched) {
  const uint32_t owner = context.OwnerOfModules();
  if (!launched) {
    const std::lock_guard lock(mutex_);
    const auto loaded = [&](const auto& entry) {
      return entry.second->context == owner && entry.second->bytes.contains(kernel.name_hash);
    };
    if (!noted_.contains({kernel.id, owner}) && std::ranges::none_of(images_, loaded)) return;
  }
  uint64_t function = 0;
  uint64_t module = 0;
  const RelaxedCapture relaxed;
  if (driver.kernel_function(&function, handle) != CUDA_SUCCESS) function = handle;
  if (driver.function_module(&module, function) != CUDA_SUCCESS) return;
  NoteClusters(kernel, function);
  if (const auto image = Register(kernel, function, module, owner)) LocateVariables(kernel, function, module, *image);
}

std::shared_ptr<const LoadedCode::Image> LoadedCode::Register(const Kernel& kernel, uint64_t function, uint64_t module,
                                                              uint32_t context) {
  const std::lock_guard lock(mutex_);
  if (functions_.contains(function)) return nullptr;
  const std::vector<std::shared_ptr<Image>> images = ImagesWith(kernel.name_hash, context, module);
  if (images.empty()) return nullptr;
  if (images.size() == 1) Name(images.front(), module);
  uint64_t bytes = UINT64_MAX;
  for (const auto& image : images) {
    bytes = std::min(bytes, image->bytes.at(kernel.name_hash));
    image->functions.push_back(function);
  }
  noted_.emplace(kernel.id, context);
  return (functions_[function] = {&kernel, context, bytes, images.size() == 1 ? images.front() : nullptr, {}}).image;
}

void LoadedCode::NoteClusters(const Kernel& kernel, uint64_t function) {
  int width = 0;
  const CUresult result = driver.function_attribute(&width, CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_WIDTH, function);
  const std::lock_guard lock(mutex_);
  clustered_[kernel.id] |= result != CUDA_SUCCESS || width != 0;
}

// After a fault the driver no longer says where they lie.
void LoadedCode::LocateVariables(const Kernel& kernel, uint64_t function, uint64_t module, const Image& image) {
  for (const MemoryUses::Variable& variable : image.uses.VariablesOf(kernel.name)) {
    CUdeviceptr address = 0;
    size_t bytes = 0;
    if (driver.module_variable(&address, &bytes, module, variable.name.c_str()) != CUDA_SUCCESS) continue;
    const std::lock_guard lock(mutex_);
    if (const auto entry = functions_.find(function); entry != functions_.end() && bytes == variable.bytes)
      entry->second.variables.push_back({variable, kernel.id, address});
  }
}

// `code` has the kernels, among which the callees must fit.
std::optional<LoadedCode::Place> LoadedCode::FindInCallees(std::vector<FunctionCode> code, uint64_t pc) const {
  const size_t kernels = code.size();
  std::vector<Place> callees;
  std::set<const Image*> searched;
  const Mappings mappings;
  for (const auto& [handle, kernel] : functions_) {
    const Image* const image = kernel.image.get();
    if (image == nullptr || !image->has_callees || !searched.insert(image).second) continue;
    for (NamedFunction& function : FindFunctions(mappings, image->module, {handle, kernel.kernel->name})) {
      const auto bytes = image->bytes.find(NameHash(function.name));
      if (bytes == image->bytes.end() || functions_.contains(function.handle)) continue;
      code.push_back({function.handle, bytes->second, kernel.context});
      callees.push_back({0, kernel.context, 0, kernel.image, std::move(function.name)});
    }
  }
  const std::optional<CodePlace> place = callees.empty() ? std::nullopt : FindCode(code, pc);
  if (!place || place->function < kernels) return std::nullopt;
  callees[place->function - kernels].offset = place->offset;
  return callees[place->function - kernels];
}

std::optional<LoadedCode::Place> LoadedCode::Find(uint64_t pc) {
  const std::lock_guard lock(mutex_);
  std::vector<FunctionCode> code;
  code.reserve(functions_.size());
  for (const auto& [handle, function] : functions_) code.push_back({handle, function.bytes, function.context});
  const std::optional<CodePlace> place = FindCode(code, pc);
  if (!place) return FindInCallees(std::move(code), pc);
  const Function& function = functions_.at(code[place->function].handle);
  return Place{function.kernel->id, function.context, place->offset, function.image};
}

std::vector<uint32_t> LoadedCode::KernelsWithout(const std::function<bool(const Image&, const Kernel&)>& holds) {
  std::set<uint32_t> without;
  std::vector<uint32_t> perhaps_with;  // functions of several modules can share a kernel's number
  bool found = false;
  const std::lock_guard lock(mutex_);
  for (const auto& [handle, function] : functions_) {
    if (function.image != nullptr && !holds(*function.image, *function.kernel)) {
      without.insert(function.kernel->id);
    } else {
      perhaps_with.push_back(function.kernel->id);
      found = found || function.image != nullptr;
    }
  }
  for (const uint32_t kernel : perhaps_with) without.erase(kernel);
  if (!found) return {};
  return {without.begin(), without.end()};
}

std::vector<uint32_t> LoadedCode::KernelsWithoutClusters() {
  std::vector<uint32_t> kernels;
  const std::lock_guard lock(mutex_);
  for (const auto& [kernel, clustered] : clustered_) {
    if (!clustered) kernels.push_back(kernel);
  }
  return kernels;
}

std::vector<LoadedCode::UsedVariable> LoadedCode::Variables() {
  std::vector<UsedVariable> all;
  const std::lock_guard lock(mutex_);
  for (const auto& [handle, function] : functions_)
    all.insert(all.end(), function.variables.begin(), function.variables.end());
  return all;
}

std::vector<uint32_t> LoadedCode::PointerFollowers() {
  std::vector<uint32_t> kernels;
  const std::lock_guard lock(mutex_);
  for (const auto& [handle, function] : functions_) {
    if (function.image != nullptr && function.image->uses.FollowsPointers(function.kernel->name))
      kernels.push_back(function.kernel->id);
  }
  return kernels;
}

}  // namespace culprit::shim
