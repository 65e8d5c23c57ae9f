#include "record/system/procfs.h"

#include <dirent.h>
#include <elf.h>
#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <filesystem>
#include <memory>

#include "core/options/plan.h"
#include "record/system/batches.h"
#include "record/system/clock.h"
#include "record/system/fd.h"
#include "report/text/shell_words.h"

namespace stacktap::proc {
namespace {

std::optional<std::uint64_t> take_next_number(std::string_view& text, int base) {
  while (!text.empty() && (text.front() == ' ' || text.front() == '\t' || text.front() == '\n')) text.remove_prefix(1);
  if (text.starts_with("0x")) text.remove_prefix(2);
  std::uint64_t number = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), number, base);
  text.remove_prefix(static_cast<std::size_t>(end - text.begin()));
  return error == std::errc() ? std::optional(number) : std::nullopt;
}

/// The numbers at the front of `text`, between white space.
std::vector<std::uint64_t> numbers_in(std::string_view text, int base) {
  std::vector<std::uint64_t> numbers;
  while (const auto number = take_next_number(text, base)) numbers.push_back(*number);
  return numbers;
}

std::uint64_t first_number(std::string_view text, int base) { return take_next_number(text, base).value_or(0); }

std::vector<pid_t> numbered_entries(const std::string& directory) {
  std::vector<pid_t> ids;
  const std::unique_ptr<DIR, int (*)(DIR*)> listing(opendir(directory.c_str()), closedir);
  while (const dirent* entry = listing ? readdir(listing.get()) : nullptr) {
    if (const std::uint64_t id = first_number(entry->d_name, 10)) ids.push_back(static_cast<pid_t>(id));
  }
  return ids;
}

}  // namespace

std::string path(pid_t id, std::string_view name) { return fmt::format("/proc/{}/{}", id, name); }

std::string read_file(const std::string& file) { return Fd::open(file).read_all(); }

std::string read(pid_t pid, pid_t tid, std::string_view name) {
  return read_file(fmt::format("/proc/{}/task/{}/{}", pid, tid, name));
}

std::string read_link(const std::string& link) {
  std::error_code unreadable;
  return std::filesystem::read_symlink(link, unreadable);
}

std::optional<int> setting(std::string_view name) {
  const std::string text = read_file(fmt::format("/proc/sys/{}", name));
  return text.empty() ? std::nullopt : std::optional(std::stoi(text));
}

std::string_view Status::text(std::string_view field) const {
  const std::string_view all = text_;
  for (std::size_t found = all.find(field, 1); found != std::string_view::npos; found = all.find(field, found + 1)) {
    std::string_view rest = all.substr(found + field.size());
    if (all[found - 1] == '\n' && rest.starts_with(":\t")) return rest.remove_prefix(2), take_item(rest, '\n');
  }
  return {};
}

std::vector<std::uint64_t> Status::numbers(std::string_view field, int base) const {
  return numbers_in(text(field), base);
}

std::uint64_t Status::number(std::string_view field, int base) const { return first_number(text(field), base); }

std::string_view Status::name() const {
  std::string_view rest = text_;
  take_item(rest, '\t');
  return take_item(rest, '\n');
}

pid_t Status::inner_id() const {
  const auto ids = numbers("NSpid");
  return static_cast<pid_t>(ids.empty() ? number("Pid") : ids.back());
}

std::optional<report::Credentials> Status::credentials() const {
  const auto users = numbers("Uid");
  const auto groups = numbers("Gid");
  const auto others = numbers("Groups");
  if (users.empty() || groups.empty()) return std::nullopt;
  // A set-user-ID program acts for the user who started it.
  const bool is_raised = users.back() == 0 && users.front() != 0;
  return report::Credentials{static_cast<uid_t>(is_raised ? users.front() : users.back()),
                             static_cast<gid_t>(is_raised ? groups.front() : groups.back()),
                             {others.begin(), others.end()}};
}

std::vector<pid_t> all_processes() { return numbered_entries("/proc"); }

std::vector<pid_t> threads_of(pid_t pid) { return numbered_entries(path(pid, "task")); }

std::vector<pid_t> children_of(pid_t pid) {
  std::vector<pid_t> children;
  const auto read_lists = [pid](std::span<const pid_t> threads) {
    std::string lists;  // Each id has a space after it.
    for (const pid_t tid : threads) lists += read(pid, tid, "children");
    return lists;
  };
  read_in_batches(threads_of(pid), read_lists, [&](const std::string& lists) {
    for (const std::uint64_t child : numbers_in(lists, 10)) children.push_back(static_cast<pid_t>(child));
  });
  return children;
}

pid_t living_thread(pid_t pid) {
  if (!Status(pid).ended()) return pid;
  for (const pid_t tid : threads_of(pid)) {
    if (!Status(tid).ended()) return tid;
  }
  return 0;
}

std::string name_of(pid_t id) {
  std::string name = read(id, "comm");
  if (name.ends_with('\n')) name.pop_back();
  return name;
}

std::vector<std::string> arguments_of(pid_t pid) {
  const std::string text = read(pid, "cmdline");
  std::vector<std::string> arguments;
  for (std::string_view rest = text; !rest.empty();) arguments.emplace_back(take_item(rest, '\0'));
  return arguments;
}

std::string command_line_of(pid_t pid) {
  // A server that has written a title over its arguments leaves one, and then padding.
  std::vector<std::string> words = arguments_of(pid);
  while (!words.empty() && words.back().find_first_not_of(' ') == std::string::npos) words.pop_back();
  std::string line = words.size() == 1 ? words.front() : report::join_as_typed(words);
  line.erase(line.find_last_not_of(' ') + 1);
  return line.empty() ? name_of(pid) : line;
}

bool runs_privileged_program(pid_t pid) {
  const Fd file = Fd::open(path(living_thread(pid), "auxv"));
  for (Elf64_auxv_t entry{}; ::read(file.get(), &entry, sizeof entry) == sizeof entry;) {
    if (entry.a_type == AT_SECURE) return entry.a_un.a_val != 0;
  }
  return false;
}

std::uint64_t namespace_of(pid_t pid, std::string_view kind) {
  const std::uint64_t inode = protocol::inode_of(path(pid, fmt::format("ns/{}", kind)).c_str());
  return inode != 0 ? inode : protocol::inode_of(path(living_thread(pid), fmt::format("ns/{}", kind)).c_str());
}

std::uint64_t own_pid_namespace() {
  static const std::uint64_t inode = namespace_of(getpid(), "pid");
  return inode;
}

protocol::ProcessKey key_of(pid_t pid) {
  const Status status(pid);
  const std::uint64_t inode = namespace_of(pid, "pid");
  const bool same_depth = status.numbers("NSpid").size() == Status(getpid()).numbers("NSpid").size();
  return {inode == 0 && same_depth ? own_pid_namespace() : inode, status.inner_id()};
}

pid_t find_process(protocol::ProcessKey key) {
  if (key.pid_namespace == own_pid_namespace()) return key.pid;
  for (const pid_t pid : all_processes()) {
    if (protocol::inode_of(path(pid, "ns/pid").c_str()) == key.pid_namespace && Status(pid).inner_id() == key.pid) {
      return pid;
    }
  }
  return 0;
}

std::vector<Mapping> parse_mappings(std::string_view text) {
  constexpr std::string_view kDeleted = " (deleted)";
  std::vector<Mapping> mappings;
  mappings.reserve(static_cast<std::size_t>(std::ranges::count(text, '\n')));
  while (!text.empty()) {
    std::string_view line = take_item(text, '\n');
    Mapping& mapping = mappings.emplace_back();
    mapping.start = first_number(take_item(line, '-'), 16);
    mapping.end = first_number(take_item(line, ' '), 16);
    const std::string_view permissions = take_item(line, ' ');
    mapping.readable = permissions.find('r') != std::string_view::npos;
    mapping.writable = permissions.find('w') != std::string_view::npos;
    mapping.executable = permissions.find('x') != std::string_view::npos;
    mapping.offset = first_number(take_item(line, ' '), 16);
    take_item(line, ' ');  // Device.
    mapping.inode = take_number(line);
    line.remove_prefix(std::min(line.find_first_not_of(' '), line.size()));
    if (line.ends_with(kDeleted)) line.remove_suffix(kDeleted.size());
    mapping.path = line;
  }
  return mappings;
}

const Mapping* mapping_at(const std::vector<Mapping>& mappings, std::uint64_t address) {
  const auto found = std::ranges::upper_bound(mappings, address, {}, &Mapping::end);
  return found != mappings.end() && found->start <= address ? &*found : nullptr;
}

bool maps_memfd(pid_t id, std::uint64_t inode) {
  return std::ranges::any_of(mappings_of(id), [inode](const Mapping& mapping) {
    return mapping.inode == inode && mapping.path.starts_with("/memfd:");
  });
}

void overlay(std::vector<Mapping>& mappings, const Mapping& mapping) {
  const auto first = std::ranges::upper_bound(mappings, mapping.start, {}, &Mapping::end);
  const auto last = std::ranges::lower_bound(first, mappings.end(), mapping.end, {}, &Mapping::start);
  std::vector<Mapping> pieces;
  if (first != last && first->start < mapping.start) pieces.emplace_back(*first).end = mapping.start;
  pieces.push_back(mapping);
  if (first != last && last[-1].end > mapping.end) {
    Mapping& rest = pieces.emplace_back(last[-1]);
    rest.offset += mapping.end - std::exchange(rest.start, mapping.end);
  }
  mappings.insert(mappings.erase(first, last), pieces.begin(), pieces.end());
}

// The name in field 2 may hold anything, so fields are counted from its end.
std::string_view stat_field(std::string_view stat, int number) {
  const std::size_t name_end = stat.rfind(") ");
  if (name_end == std::string_view::npos) return {};
  stat.remove_prefix(name_end + 2);
  for (int field = 3; field < number; ++field) take_item(stat, ' ');
  return take_item(stat, ' ');
}

std::uint64_t stat_number(std::string_view stat, int number) {
  std::string_view field = stat_field(stat, number);
  return take_number(field);
}

std::uint64_t tick() { return kSecond / static_cast<std::uint64_t>(sysconf(_SC_CLK_TCK)); }

std::optional<std::uint64_t> keyed_number(std::string_view text, std::string_view key) {
  while (!text.empty()) {
    std::string_view line = take_item(text, '\n');
    if (take_item(line, ' ') == key) return take_number(line);
  }
  return std::nullopt;
}

std::optional<Schedule> schedule_of(pid_t tid) {
  const auto numbers = numbers_in(read(tid, "schedstat"), 10);
  return numbers.size() < 3 ? std::nullopt : std::optional(Schedule{numbers[0], numbers[1], numbers[2]});
}

std::optional<BlockedAt> parse_blocked_at(std::string_view text) {
  const std::string_view number = take_item(text, ' ');
  const auto values = numbers_in(text, 16);
  BlockedAt blocked;
  if (values.size() < 2 || std::from_chars(number.begin(), number.end(), blocked.number).ec != std::errc()) {
    return std::nullopt;
  }
  std::copy_n(values.begin(), std::min(values.size() - 2, blocked.arguments.size()), blocked.arguments.begin());
  blocked.sp = values[values.size() - 2];
  blocked.pc = values.back();
  return blocked;
}

}  // namespace stacktap::proc
