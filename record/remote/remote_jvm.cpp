#include "record/remote/remote_jvm.h"

#include "record/remote/java_threads.h"

namespace stacktap {

namespace hotspot = runtimes::hotspot;

bool is_jvm_library(const proc::Mapping& mapping) {
  return mapping.executable && mapping.file_name().starts_with(hotspot::kLibraryName);
}

bool RemoteJvm::find() {
  const auto& mappings = process_.mappings();
  if (sites_ || !unknown_version_.empty() || mappings.size() == mappings_searched_) return sites_ != nullptr;
  const auto code = std::ranges::find_if(mappings, is_jvm_library);
  RemoteModule* library = code != mappings.end() ? process_.module_at(code->start) : nullptr;
  if (library == nullptr) {
    mappings_searched_ = mappings.size();
    return false;
  }
  hotspot::Exports exports;
  std::ranges::transform(hotspot::kExportNames, exports.begin(),
                         [&](const char* name) { return library->address_of(name); });
  RemoteMemory memory(process_.memory_file());
  // Until the loader has relocated it, it describes nothing.
  if (exports.front() != 0 && memory.value_at<Address>(exports.front()) < library->elf().bias) return false;
  const hotspot::Detection detection = read_layout(exports, memory, layout_);
  if (detection == hotspot::Detection::known) sites_ = std::make_unique<hotspot::SiteCache>();
  if (detection == hotspot::Detection::unknown) unknown_version_ = name_of_jvm(layout_).view();
  return sites_ != nullptr;
}

hotspot::WalkResult RemoteJvm::walk(const unwind::Registers& leaf, unwind::Memory& stack, unwind::Frame& frame,
                                    bool interrupted, std::vector<RemoteFrame>& frames) {
  constexpr std::size_t kMostPlaces = 1U << 18U;  // A program can make classes without end.
  if (places_.size() > kMostPlaces) {
    ++tag_;
    functions_.clear();
    ids_.clear();
    places_.clear();
  }
  RemoteMemory memory(process_.memory_file());
  // The kernel does not show a sleeper's frame pointer, and native code may not have saved it.
  if (frame.fp == 0 && !interrupted && leaf.known != unwind::Registers::kAll) {
    hotspot::JvmReader jvm(layout_, memory);
    frame.fp = last_java_frame_pointer(jvm, frame.sp);
  }
  frames_ = &frames;
  return hotspot::Walker({layout_, *sites_, tag_}, memory, stack, leaf, *this).run(frame, interrupted);
}

store::Id RemoteJvm::intern_frame(const store::FunctionText& function, std::uint32_t line, bool inlined) {
  const std::uint64_t key = key_of(function);
  const auto [entry, is_new] = ids_.try_emplace({key, line, inlined}, places_.size() + 1);
  if (!is_new) return entry->second;
  auto& named = functions_[key];
  if (!named) {
    named = std::make_shared<const report::NamedFunction>(
        report::NamedFunction{function.language, function.origin, std::string(function.name),
                              std::string(function.file), function.first_line});
  }
  places_.push_back({.rule = {.kind = unwind::RuleKind::managed}, .function = named, .line = line, .inlined = inlined});
  return entry->second;
}

void RemoteJvm::add_frames(std::span<const store::Id> locations, Address sp) {
  for (const store::Id location : locations) frames_->emplace_back(places_[location - 1]).sp = sp;
}

std::map<pid_t, std::string> RemoteJvm::thread_names(const std::function<std::string(pid_t)>& kernel_name_of) {
  std::map<pid_t, std::string> names;
  if (!find()) return names;
  RemoteMemory memory(process_.memory_file());
  hotspot::JvmReader jvm(layout_, memory);
  JavaThreadNames reader(jvm);
  for (const Address thread : list_java_threads(jvm)) {
    const pid_t tid = id_of_java_thread(jvm, thread);
    const std::string kernel_name = tid > 0 ? kernel_name_of(tid) : "";
    if (std::string name = kernel_name.empty() ? "" : reader.name_of(thread, kernel_name); !name.empty())
      names[tid] = std::move(name);
  }
  return names;
}

}  // namespace stacktap
