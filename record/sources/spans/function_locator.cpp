#include "record/sources/spans/function_locator.h"

#include <fmt/format.h>
#include <sys/stat.h>

#include <filesystem>

#include "core/arch/native/perf_registers.h"
#include "record/sources/outside/program_image.h"
#include "record/system/errors.h"
#include "report/model/profile.h"

namespace stacktap {
namespace {

constexpr std::size_t kMostCandidates = 12;
constexpr std::string_view kBeginCatch = "__cxa_begin_catch";

std::string listed(std::vector<std::string> names, std::string_view separator) {
  const std::size_t count = names.size();
  names.resize(std::min(count, kMostCandidates));
  if (count > names.size()) names.push_back(fmt::format("and {} more", count - kMostCandidates));
  return fmt::to_string(fmt::join(names, separator));
}

bool is_go(const report::FunctionFinder& module) {
  return module.image().section(".go.buildinfo") || module.image().section(".gopclntab");
}

bool has_names_of_its_own(const report::FunctionFinder& module) {
  constexpr std::array kMarks{"Py_Initialize", "Py_BytesMain", "JNI_CreateJavaVM", "napi_get_version",
                              "stacktap_span_begin"};
  return is_go(module) || std::ranges::any_of(kMarks, [&](const char* mark) { return module.links(mark); });
}

std::optional<std::uint64_t> bias_of(const report::ElfFile& file, const proc::Mapping& code) {
  for (const GElf_Phdr& segment : file.segments()) {
    if (segment.p_type == PT_LOAD && (segment.p_flags & PF_X) != 0 &&
        code.offset >= segment.p_offset / kPageSize * kPageSize && code.offset < segment.p_offset + segment.p_filesz) {
      return code.start - code.offset + segment.p_offset - segment.p_vaddr;
    }
  }
  return std::nullopt;
}

}  // namespace

FunctionLocator::FunctionLocator(const std::string& function, const std::vector<std::string>& debug_directories,
                                 const TrackedProcesses& processes)
    : typed_(function),
      program_files_(debug_directories),
      library_files_(debug_directories.empty() ? report::DebugFiles() : report::DebugFiles(debug_directories)),
      processes_(processes) {}

FunctionLocator::Module& FunctionLocator::open(const std::string& path, std::uint64_t inode, const Fd& file,
                                               const std::string& root, bool is_program) {
  Module& module = modules_[{inode, path}];
  module.is_program = is_program;
  const auto image = report::ElfFile::borrow(file.get());
  if (!image) return module;
  module.finder = std::make_unique<report::FunctionFinder>(
      report::WantedModule{path, image->build_id(), root, processes_.user_outside()}, *image,
      is_program ? program_files_ : library_files_);
  module.found = module.finder->find(typed_);
  has_other_names_ = has_other_names_ || has_names_of_its_own(*module.finder);
  return module;
}

std::vector<FunctionLocator::Loaded> FunctionLocator::modules_of(pid_t pid) {
  const pid_t tid = proc::living_thread(pid);
  struct stat program {};
  stat(proc::path(tid, "exe").c_str(), &program);
  const std::string program_path = proc::read_link(proc::path(tid, "exe"));
  const bool has_other_root = proc::namespace_of(tid, "mnt") != proc::namespace_of(getpid(), "mnt");
  std::vector<Loaded> loaded;
  for (const proc::Mapping& code : proc::mappings_of(tid)) {
    const bool is_program = code.inode == program.st_ino || code.path == program_path;
    if (!code.executable || code.inode == 0 || code.file_name().starts_with("libstacktap.so") ||
        code.file_name().starts_with("ld-linux")) {
      continue;
    }
    const auto known = modules_.find({code.inode, code.path});
    const std::string root = proc::path(tid, "root");
    Module& module = known != modules_.end()
                         ? known->second
                         : open(code.path, code.inode, open_mapped_file(pid, code, processes_, Fd::open(root, O_PATH)),
                                has_other_root ? root : "", is_program);
    const auto bias = module.finder ? bias_of(module.finder->image(), code) : std::nullopt;
    if (!bias || std::ranges::count(loaded, &module, &Loaded::module) != 0) continue;
    loaded.insert(is_program ? loaded.begin() : loaded.end(), {&module, *bias, code.inode});
  }
  return loaded;
}

std::optional<FunctionLocator::Loaded> FunctionLocator::choose(const std::vector<Loaded>& modules) {
  const auto exports = [](const report::FoundFunction& function) {
    return std::ranges::any_of(function.entries, [](const auto* entry) { return !entry->local; });
  };
  std::vector<Loaded> homes;
  for (const Loaded& loaded : modules) {
    if (loaded.module->found.empty()) continue;
    homes.push_back(loaded);
    if (loaded.module->is_program) break;
  }
  // A library's private function may have the name of one that another exports.
  const auto is_private = [&](const Loaded& home) { return std::ranges::none_of(home.module->found, exports); };
  if (!std::ranges::all_of(homes, is_private)) std::erase_if(homes, is_private);

  std::vector<std::string> names;
  for (const Loaded& home : homes) {
    const std::string module(homes.size() > 1 ? report::file_name(home.module->finder->path()) : "");
    for (const auto& function : home.module->found)
      names.push_back((module.empty() ? "" : module + '`') + function.name);
  }
  if (names.size() == 1) return homes.front();
  if (names.size() > 1) {
    ambiguity_ = fmt::format("'{}' is the name of {} functions. Give one of them to --span, in quotes:\n  {}",
                             typed_.function(), names.size(), listed(names, "\n  "));
  }
  return std::nullopt;
}

std::optional<std::uint64_t> FunctionLocator::guard_address(std::string_view name, const Loaded& home,
                                                            const std::vector<Loaded>& modules) {
  const auto uses = [&](const Loaded& user) {
    return user.module->finder->links(name) || user.module->finder->address_of(name) != 0;
  };
  // Any library may catch, but the ones that jump past a function are its own and the program.
  if (name == kBeginCatch ? std::ranges::none_of(modules, uses) : !uses(home) && !uses(modules.front()))
    return std::nullopt;
  if (const std::uint64_t own = home.module->finder->address_of(name)) return home.bias + own;
  for (const Loaded& loaded : modules) {
    if (const std::uint64_t address = loaded.module->finder->address_of(name)) return loaded.bias + address;
  }
  return 0;
}

std::optional<WatchedCode> FunctionLocator::plan(const Loaded& home, const std::vector<Loaded>& modules) {
  Module& module = *home.module;
  const report::FoundFunction& function = module.found.front();
  if (is_go(*module.finder) && function.name.find('.') != std::string::npos)
    return obstacle_ = "a goroutine moves between stacks and threads", std::nullopt;
  if (function.entries.size() >= kHardwareBreakpoints)
    return obstacle_ = fmt::format("the compiler made {} copies of it", function.entries.size()), std::nullopt;
  if (!module.exits) {
    module.exits = report::find_exits(*module.finder, function);
    if (!module.exits->is_complete || !module.exits->tail_returns.empty() ||
        function.entries.size() + module.exits->own_returns.size() > kHardwareBreakpoints) {
      module.return_addresses = report::find_return_addresses(*module.finder, function, kHardwareBreakpoints);
    }
  }
  const report::FunctionExits& exits = *module.exits;
  WatchedCode code{.jumps_to_entry = exits.jumps_to_entry, .inode = home.inode};
  for (const auto& [start, end] : exits.code) code.own_code.emplace_back(home.bias + start, home.bias + end);
  for (const auto* entry : function.entries) code.points[home.bias + entry->start] = Watchpoint::entry;

  const auto room = [&] { return kHardwareBreakpoints - code.points.size(); };
  const auto add = [&](const std::set<std::uint64_t>& addresses, Watchpoint point) {
    for (const std::uint64_t address : addresses) code.points.try_emplace(home.bias + address, point);
  };
  const auto catches = guard_address(kBeginCatch, home, modules);
  auto jumps = guard_address("__longjmp_chk", home, modules);
  if (!jumps) jumps = guard_address("longjmp", home, modules);  // `_longjmp` and `siglongjmp` are the same function.
  // A caller's code can be reached after an exception or a `longjmp` too, so there those must be watched.
  const std::size_t guards = (catches ? 1 : 0) + (jumps ? 1 : 0);
  const bool returns_fit = exits.is_complete && exits.own_returns.size() + exits.tail_returns.size() <= room() &&
                           std::ranges::none_of(exits.own_returns, [&](std::uint64_t address) {
                             return code.points.contains(home.bias + address);
                           });
  const bool callers_fit = !module.return_addresses.empty() && module.return_addresses.size() + guards <= room();
  // A function that is the target of a tail call may be far hotter than this one.
  code.watches_callers = !returns_fit || (!exits.tail_returns.empty() && callers_fit);
  if (code.watches_callers && guards >= room())
    return obstacle_ = "it has more copies and ways out than a thread has breakpoints", std::nullopt;
  if (code.watches_callers && callers_fit) add(module.return_addresses, Watchpoint::return_address);
  if (!code.watches_callers) add(exits.own_returns, Watchpoint::own_return);
  if (!code.watches_callers) add(exits.tail_returns, Watchpoint::tail_return);
  std::size_t spare = room();
  const auto guard = [&](std::uint64_t address, Watchpoint point) {
    if (spare == 0) return false;
    --spare;
    code.awaits_guards = code.awaits_guards || address == 0;
    return address != 0 && code.points.try_emplace(address, point).second;
  };
  if (catches) guard(*catches, Watchpoint::catch_begins);
  if (jumps && (catches || code.watches_callers || !exits.tail_returns.empty()))
    code.watches_jumps = guard(*jumps, Watchpoint::long_jump);
  return code;
}

std::optional<WatchedCode> FunctionLocator::locate(pid_t pid) {
  const std::vector<Loaded> modules = modules_of(pid);
  const auto home = choose(modules);
  was_found_ = was_found_ || home.has_value();
  return home ? plan(*home, modules) : std::nullopt;
}

std::string FunctionLocator::explain_inlined(Module& module) const {
  if (module.finder->links(typed_.word())) return "";  // A library's header may wrap its function in an inline one.
  const std::vector<std::string> callers = module.finder->inliners_of(typed_);
  if (callers.empty()) return "";
  return fmt::format("'{}' is inlined into {}, so it has no calls to time. Give its caller: --span '{}'",
                     typed_.function(), listed(callers, ", "), callers.front());
}

void FunctionLocator::check_program(const std::string& path) {
  const Fd file = Fd::open(path);
  struct stat status {};
  std::error_code missing;
  if (fstat(file.get(), &status) != 0) return;
  Module& program = open(std::filesystem::canonical(path, missing), status.st_ino, file, "", true);
  if (!program.finder || has_other_names_ || choose({{&program, 0, 0}})) return;
  const std::string fault = program.found.empty() ? explain_inlined(program) : ambiguity_;
  if (!fault.empty()) wrong_call("{}", fault);
}

std::string FunctionLocator::explain_missing() {
  std::vector<std::string> similar;
  std::vector<std::string> stripped;
  for (const bool programs : {true, false}) {
    for (auto& [key, module] : modules_) {
      if (!module.finder || module.is_program != programs) continue;
      const bool has_debug_data = programs || module.finder->image().has_dwarf();
      if (std::string inlined = has_debug_data ? explain_inlined(module) : ""; !inlined.empty()) return inlined;
      std::ranges::move(module.finder->similar_to(typed_), std::back_inserter(similar));
      if (programs && module.finder->is_stripped()) stripped.emplace_back(report::file_name(key.second));
    }
    if (!similar.empty()) break;
  }
  std::string text = fmt::format("there is no function '{}' in the program or its libraries.", typed_.function());
  if (!stripped.empty()) {
    text += fmt::format(" {} has no symbols but those that it exports: install its debug symbols, or give --debug-dir.",
                        stripped.front());
  }
  return text + (similar.empty() ? " A profile without --span shows the names that there are"
                                 : " These are like it:\n  " + listed(similar, "\n  "));
}

std::string FunctionLocator::complaint() {
  if (was_found_ || has_other_names_ || modules_.empty()) return "";
  if (!ambiguity_.empty()) return ambiguity_;
  if (missing_.first != modules_.size()) missing_ = {modules_.size(), explain_missing()};
  return missing_.second;
}

}  // namespace stacktap
