#include "attach/inject/inject.h"

#include <dlfcn.h>
#include <sched.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>

#include <algorithm>
#include <cstring>
#include <filesystem>

#include "attach/inject/libc_calls.h"
#include "attach/inject/loader_lock.h"
#include "attach/inject/seccomp_check.h"
#include "core/protocol/seccomp.h"
#include "record/remote/program_watch.h"
#include "record/system/clock.h"
#include "record/system/own_process.h"
#include "record/system/target.h"

namespace stacktap {
namespace {

/// Whether the target, as its own user and in its own root, would open this very file.
bool can_open(pid_t pid, const std::filesystem::path& library) {
  const pid_t tid = proc::living_thread(pid);
  struct stat ours {};
  struct stat theirs {};
  if (stat(library.c_str(), &ours) != 0 || stat(proc::path(tid, "root" + library.string()).c_str(), &theirs) != 0 ||
      ours.st_dev != theirs.st_dev || ours.st_ino != theirs.st_ino) {
    return false;
  }
  const std::uint64_t user = proc::Status(tid).number("Uid");
  if (user == geteuid()) return true;
  for (auto path = library; path != path.root_path(); path = path.parent_path()) {
    const mode_t needed = path == library ? S_IROTH : S_IXOTH;
    if (stat(path.c_str(), &ours) != 0 || (ours.st_uid != user && (ours.st_mode & needed) == 0)) return false;
  }
  return true;
}

/// The part of an ELF file that the loader reads.
std::string loadable_part(const std::string& library) {
  std::string image = proc::read_file(library);
  Elf64_Ehdr header{};
  image.copy(reinterpret_cast<char*>(&header), sizeof header);
  std::size_t size = 0;
  for (std::size_t i = 0; i < header.e_phnum; ++i) {
    Elf64_Phdr segment{};
    image.copy(reinterpret_cast<char*>(&segment), sizeof segment, header.e_phoff + i * sizeof segment);
    size = std::max(size, segment.p_offset + segment.p_filesz);
  }
  image.resize(size);
  return image;
}

/// Each returns the step whose result is the library's handle, and leaves the cause of a failure in the header.
Script::StepId add_dlopen(Script& script, const LibcCalls& libc, Address path) {
  const Script::StepId open = script.add_call(libc["dlopen"], {path, RTLD_NOW | RTLD_LOCAL});
  const Script::StepId get_error = script.add_call(libc["dlerror"]);
  const Script::StepId keep_error =
      script.add_call(libc["snprintf"],
                      {script.address_of(script.header.message), script.header.message.size(), script.add_data("%s")});
  script.send_result(get_error, script.address_of_argument(keep_error, 3));
  return open;
}

Script::StepId add_private_dlopen(Script& script, const LibcCalls& libc, Address path) {
  constexpr Address kAsDlopen = 0x8000'0000;  // __RTLD_DLOPEN
  std::string_view("dlopen failed, and a glibc before 2.34 does not say why")
      .copy(script.header.message.data(), script.header.message.size());
  return script.add_call(libc["__libc_dlopen_mode"], {path, RTLD_NOW | kAsDlopen});
}

class Loader {
 public:
  explicit Loader(pid_t pid)
      : process_(pid),
        borrower_(process_, Errand::loading),
        library_(agent_library()),
        from_memory_(!can_open(pid, library_)) {}

  [[nodiscard]] std::optional<Obstacle> check(const InjectOptions& options, bool may_probe) {
    const bool needs_memory = from_memory_ && process_.agent() == nullptr;
    if (needs_memory &&
        access(proc::path(proc::living_thread(process_.pid()), "root/proc/version").c_str(), F_OK) != 0) {
      return Obstacle{fmt::format("it can see neither {} nor a /proc to load it from memory through", library_),
                      "Mount /proc or stacktap's directory in its container"};
    }
    unsigned purposes = seccomp::kSampling | seccomp::kLoading | seccomp::kService;
    if (needs_memory) purposes |= seccomp::kFromMemory;
    if (!LibcCalls(process_).has("_dl_find_object")) purposes |= seccomp::kOldSampling | seccomp::kOldLoading;
    return obstacle_in_seccomp(process_, borrower_, {purposes, options.trust_seccomp, may_probe});
  }

  void load(std::uint64_t patience) {
    // All that is slow is done before the thread is stopped.
    const std::string image = from_memory_ ? loadable_part(library_) : "";
    const Address entry = process_.agent() != nullptr ? process_.agent()->address_of(injection::kEntryName) : 0;
    const std::uint64_t pid_namespace = proc::key_of(process_.pid()).pid_namespace;
    const LibcCalls libc(process_);
    const auto compose = [&](Script& script) {
      script.header.call.pid_namespace = pid_namespace;
      libc.keeping_errors(script, [&] {
        const std::optional<Script::StepId> find_entry =
            entry == 0 ? std::optional(add_loading(script, libc, image)) : std::nullopt;
        const Script::StepId call = script.add_call(entry, {script.address_of(script.header.call)});
        if (find_entry) script.send_result(*find_entry, script.address_of_step(call));
      });
    };
    const auto failed = borrower_.run(compose, 0, patience);
    if (!failed) return;
    if (failed->call.result == protocol::Result::wrong_version) {
      fail(
          "{} (interface {}, not {}), which cannot be unloaded. Use that "
          "version, or restart the program",
          kOtherAgent, failed->call.version, store::kInterfaceVersion);
    }
    // No thread can start while another is on its way into `exec`.
    for (int naps = 0; failed->call.error == EAGAIN && naps < 200; ++naps) {
      if (!is_address_space_gone(process_.memory_file())) sleep_for(kMillisecond);
    }
    if (failed->call.error == ENOSYS)
      fail("its glibc lacks something that the agent needs, such as libpthread.so.0 before 2.34");
    if (failed->call.error != 0) fail("the agent could not start its thread: {}", error_text(failed->call.error));
    fail("it could not load the agent: {}",
         std::string_view(failed->message.data(), strnlen(failed->message.data(), failed->message.size())));
  }

 private:
  /// Returns the step whose result is the agent's entry.
  Script::StepId add_loading(Script& script, const LibcCalls& libc, const std::string& image) const {
    constexpr std::size_t kPathSize = 64;
    Address path = 0;
    const Address fd = script.add_data("");
    const auto with_fd = [&](Address function, std::array<Address, 6> arguments, std::size_t position) {
      script.add_call(libc["bcopy"],
                      {fd, script.address_of_argument(script.next_step() + 1, position), sizeof(Address)});
      return script.add_call(function, arguments);
    };
    if (from_memory_) {
      path = script.add_data(std::string(kPathSize, '\0'));
      script.send_result(
          script.add_call(libc["syscall"], {SYS_memfd_create, script.add_data("libstacktap.so"), MFD_CLOEXEC}), fd);
      with_fd(libc["syscall"], {SYS_write, 0, script.add_data(image), image.size()}, 1);
      // The loader knows a library by its path. This spelling is not one that the program would use for a file of its
      // own.
      with_fd(libc["snprintf"], {path, kPathSize, script.add_data("/proc/thread-self/fd/../fd/%d")}, 3);
    } else {
      path = script.add_data(library_);
    }
    const Script::StepId open =
        libc.has_dlopen() ? add_dlopen(script, libc, path) : add_private_dlopen(script, libc, path);
    if (from_memory_) with_fd(libc["syscall"], {SYS_close}, 1);
    const Script::StepId find = script.add_call(libc[libc.has_dlopen() ? "dlsym" : "__libc_dlsym"],
                                                {0, script.add_data(injection::kEntryName)});
    script.send_result(open, script.address_of_argument(find, 0));
    script.skip_if_zero(find, script.address_of_argument(find, 0));
    return find;
  }

  RemoteProcess process_;
  Borrower borrower_;
  std::string library_;
  bool from_memory_;
};

/// Since Linux 6.12, a thread with a shorter slice gets its turns sooner, though no more time. Any user may ask.
void shorten_slice(pid_t tid) {
  constexpr std::uint64_t kShortestSlice = 100'000;
  struct {  // The first version of `sched_attr`, whose header clashes with glibc's.
    std::uint32_t size, policy;
    std::uint64_t flags;
    std::int32_t nice;
    std::uint32_t priority;
    std::uint64_t runtime, deadline, period;
  } attributes{};
  if (syscall(SYS_sched_getattr, tid, &attributes, sizeof attributes, 0) != 0 || attributes.policy != SCHED_OTHER)
    return;
  attributes.runtime = kShortestSlice;
  syscall(SYS_sched_setattr, tid, &attributes, 0);
}

constexpr char kSeparator = '\0';

/// Runs `work` on a loader in a process of its own, once nothing that can be seen from outside speaks against it.
std::optional<Obstacle> try_loader(pid_t pid, const std::function<std::optional<Obstacle>(Loader&)>& work) {
  try {
    if (auto obstacle = obstacle_to_injecting(pid)) return obstacle;
    const std::string answer = in_own_process([&] {
      Loader loader(pid);
      const auto obstacle = work(loader);
      return obstacle ? obstacle->cause + kSeparator + obstacle->way_out : "";
    });
    if (answer.empty()) return std::nullopt;
    return Obstacle{answer.substr(0, answer.find(kSeparator)), answer.substr(answer.find(kSeparator) + 1)};
  } catch (const std::exception& error) {
    return obstacle_to_asking(pid).value_or(Obstacle{error.what(), kLaunchInstead});
  }
}

/// An `exec` can make any look at a process come out wrong, so an obstacle counts only if there was none meanwhile.
std::optional<Obstacle> with_loader(pid_t pid, const std::function<std::optional<Obstacle>(Loader&)>& work) {
  const ProgramWatch program(pid);
  const auto obstacle = try_loader(pid, work);
  return obstacle && program.was_replaced() ? obstacle_to_asking(pid).value_or(between_programs()) : obstacle;
}

}  // namespace

void refuse_to_attach(pid_t pid, const Obstacle& obstacle) {
  throw Refusal(
      fmt::format("cannot attach to process {}: {}.\n{}.", describe_process(pid), obstacle.cause, obstacle.way_out),
      obstacle);
}

std::optional<Obstacle> inject_agent(pid_t pid, const InjectOptions& options) {
  return with_loader(pid, [&](Loader& loader) {
    auto found = loader.check(options, true);
    if (!found) loader.load(options.patience);
    return found;
  });
}

std::optional<Obstacle> foresee_injection(pid_t pid, const InjectOptions& options) {
  return with_loader(pid, [&](Loader& loader) { return loader.check(options, false); });
}

pid_t service_thread_of(pid_t pid) {
  const std::vector<pid_t> threads = proc::threads_of(pid);
  const auto found = std::find_if(threads.rbegin(), threads.rend(),
                                  [](pid_t tid) { return proc::name_of(tid) == protocol::kServiceThreadName; });
  return found != threads.rend() ? *found : 0;
}

std::uint64_t filters_on_service_thread(pid_t pid) {
  return proc::Status(service_thread_of(pid)).number("Seccomp_filters");
}

void hurry_service_thread(pid_t pid) {
  const pid_t tid = service_thread_of(pid);
  if (tid == 0) return;
  const auto call = proc::blocked_at(tid);
  if (!call) {
    setpriority(PRIO_PROCESS, static_cast<id_t>(tid), PRIO_MIN);
    shorten_slice(tid);
  }
  if (!call || !waits_for_lock(*call)) return;
  try {
    in_own_process([&] {
      RemoteProcess process(pid);
      make_way(process, Trampoline(process), tid);
      return std::string();
    });
  } catch (const std::runtime_error&) {
    return;  // It goes on waiting for its turn.
  }
}

std::vector<pid_t> visit_threads(pid_t pid, std::span<const pid_t> threads, injection::Operation operation,
                                 std::uint64_t harmless_filters) {
  constexpr std::uint64_t kPatience = 5 * kMillisecond;
  constexpr std::uint64_t kLongestRound = 250 * kMillisecond;
  const std::string answer = in_own_process([&] {
    RemoteProcess process(pid);
    if (process.agent() == nullptr || process.libc() == nullptr) return std::string();
    Borrower borrower(process, Errand::visiting);
    const LibcCalls libc(process);
    const Address entry = process.agent()->address_of(injection::kEntryName);
    std::string visited;
    const std::uint64_t start = now();
    for (const pid_t tid : threads) {
      // Each visit waits for its thread to get a CPU, and the recorder waits for all of them.
      if (operation == injection::Operation::register_thread && now() - start > kLongestRound) break;
      const proc::Status status(tid);
      if (status.number("Seccomp") == SECCOMP_MODE_STRICT || status.number("Seccomp_filters") > harmless_filters)
        continue;
      bool counts = false;
      const auto compose = [&](Script& script) {
        counts = script.header.call.may_register;
        script.header.call.operation = counts ? operation : injection::Operation::register_thread;
        libc.keeping_errors(script, [&] { script.add_call(entry, {script.address_of(script.header.call)}); });
      };
      try {
        if (!borrower.run(compose, tid, kPatience) && counts) visited += fmt::format("{} ", tid);
      } catch (const std::runtime_error&) {
        continue;  // It is left as it is, and the caller may try again.
      }
    }
    return visited;
  });
  std::vector<pid_t> visited;
  for (std::string_view rest = answer; !rest.empty();) visited.push_back(static_cast<pid_t>(take_number(rest)));
  return visited;
}

}  // namespace stacktap
