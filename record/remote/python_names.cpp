#include "record/remote/python_names.h"

#include "core/arch/native/thread_block.h"
#include "core/runtimes/python/objects.h"
#include "record/remote/remote_heap.h"

namespace stacktap {
namespace {

/// Reads dicts and attributes. What is being changed, or is of another type, reads as missing.
class PythonValues {
 public:
  struct Item {
    Address key;
    Address value;
  };

  PythonValues(const runtimes::python::Build& build, const Fd& memory)
      : build_(build), body_(build.layout.object_size), heap_(memory) {}

  template <class T = Address>
  [[nodiscard]] T at(Address address) {
    return runtimes::python::value_at<T>(heap_, address);
  }

  [[nodiscard]] std::string text(Address object) {
    std::array<char, 256> buffer;
    return std::string(runtimes::python::Objects(build_, heap_).string(object).to_utf8(buffer));
  }

  /// Of an `int` below 2 to the 60th.
  [[nodiscard]] Address number(Address object) {
    const Address digits = at(object + body_) >> (build_.minor >= 12 ? 3U : 0U);
    const Address low = at<std::uint32_t>(object + body_ + 8);
    return digits == 2 ? Address{at<std::uint32_t>(object + body_ + 12)} << 30U | low : digits == 1 ? low : 0;
  }

  [[nodiscard]] std::vector<Item> items(Address dict) { return items(at(dict + body_ + 16), at(dict + body_ + 24)); }

  [[nodiscard]] Address find(const std::vector<Item>& items, std::string_view key) {
    const auto found = std::ranges::find_if(
        items, [&](const Item& item) { return at(item.key + body_) == key.size() && text(item.key) == key; });
    return found != items.end() ? found->value : 0;
  }

  [[nodiscard]] std::vector<Item> globals(Address module) { return items(at(module + body_)); }

  /// From 3.11 an instance has no dict until one is asked for, but only values for its type's keys.
  [[nodiscard]] std::vector<Item> attributes(Address object) {
    const Address type = at(object + build_.layout.object_type);
    if (build_.minor <= 10) return items(at(object + at(type + build_.layout.type_dict_offset)));
    const Address dict = at(object - (build_.is_free_threaded ? 8 : 24));
    if (dict != 0 && dict % 2 == 0) return items(dict);
    const Address keys = at(type + build_.layout.type_cached_keys);
    if (build_.minor == 11) return items(keys, at(object - 32));
    return items(keys, build_.minor == 12 ? dict + 1 : object + at(type + body_ + 16));
  }

 private:
  [[nodiscard]] std::vector<Item> items(Address keys, Address values) {
    constexpr Address kMostItems = 1U << 16U;
    Address count = at(keys + 24);
    Address entry = keys + 32 + (Address{1} << (at<std::uint8_t>(keys + 9) & 31U));
    bool has_hashes = at<std::uint8_t>(keys + 10) == 0;
    if (build_.minor <= 10) {
      const Address slots = at(keys + 8);
      count = at(keys + 32);
      entry = keys + 40 + slots * (slots <= 0xff ? 1 : slots <= 0xffff ? 2 : 4);
      has_hashes = true;
    }
    if (values != 0 && build_.minor >= 13) {
      count = std::min<Address>(count, at<std::uint8_t>(values));
      values += 8;
    }
    std::vector<Item> found;
    for (Address index = 0; index < std::min(count, kMostItems); ++index, entry += 16) {
      if (has_hashes) entry += 8;
      const Item item{at(entry), at(values != 0 ? values + 8 * index : entry + 8)};
      if (item.key != 0 && item.value != 0) found.push_back(item);
    }
    return found;
  }

  const runtimes::python::Build& build_;
  Address body_;
  RemoteHeap heap_;
};

}  // namespace

std::map<pid_t, std::string> python_thread_names(const runtimes::python::Build& build, const RemoteProcess& process,
                                                 pid_t inner_pid) {
  constexpr int kMostInterpreters = 64;
  const runtimes::python::Layout& layout = build.layout;
  PythonValues values(build, process.memory_file());
  std::map<pid_t, std::string> names;
  Address interpreter = values.at(build.runtime + layout.runtime_interpreters);
  for (int count = 0; interpreter != 0 && count < kMostInterpreters; ++count) {
    const Address module = values.find(values.items(values.at(interpreter + layout.interpreter_modules)), "threading");
    for (const auto& [key, thread] : values.items(values.find(values.globals(module), "_active"))) {
      const auto attributes = values.attributes(thread);
      // After a `fork`, the thread that goes on still has its parent's id here.
      const bool is_first = values.at<pid_t>(values.number(key) + kTidInThreadBlock) == inner_pid;
      const auto tid = is_first ? inner_pid : static_cast<pid_t>(values.number(values.find(attributes, "_native_id")));
      std::string name = values.text(values.find(attributes, "_name"));
      if (tid > 0 && !name.empty()) names[tid] = std::move(name);
    }
    interpreter = values.at(interpreter + layout.interpreter_next);
  }
  return names;
}

}  // namespace stacktap
