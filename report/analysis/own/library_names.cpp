#include "report/analysis/own/library_names.h"

#include <algorithm>

#include "report/analysis/frame_filter.h"
#include "report/text/function_name.h"
#include "report/text/scanning.h"

namespace stacktap::report {

bool is_start_up_name(std::string_view name) {
  static const Pattern kName(
      R"(^(_start|__libc_start_\w+|_*(GI_+)?clone3?|start_thread|execute_native_thread_routine|threadentry|)"
      R"(runtime\.(goexit|main|mstart\d?|systemstack|mcall)(\.abi0)?|__rust_try)$|)"
      R"(^runtime\.\w+\.(func|gowrap)\d+$|)"
      R"(^<?std::(rt::lang_start|sys\w*::.*thread_start|panicking::(try|catch_unwind)|panic::catch_unwind))",
      "");
  return kName.found_in(name);
}

bool is_runtime_name(std::string_view name) {
  static const Pattern kName(
      R"(^(std|__gnu_cxx|__gnu_debug|__cxxabiv1|__pstl|tcmalloc|__rustc)::|^operator (new|delete)|)"
      R"(^(__libc_|__cxa_|__gxx_|_Unwind_|_dl_|_IO_|_int_|__rust_|__rdl_|je_|_rjem_|\[)|)"
      R"(^(tc_|mi_)?(malloc|calloc|realloc|free)$|@plt$|_\[k\]$)",
      "");
  return kName.found_in(name) || is_start_up_name(name);
}

bool is_go_standard_name(std::string_view name) {
  static const Pattern kName(
      R"(^(archive|bufio|bytes|cmp|compress|container|context|crypto|database|debug|embed|encoding|errors|expvar|flag|)"
      R"(fmt|go|hash|html|image|index|internal|io|iter|log|maps|math|mime|net|os|path|plugin|reflect|regexp|runtime|)"
      R"(slices|sort|strconv|strings|sync|syscall|testing|text|time|type|unicode|unique|vendor|weak)[./:]|)"
      R"(^(x?_cgo|crosscall)|\._(Cfunc_|cgo)|^(gogo|gosave\w*|gcWriteBarrier|aeshashbody|(memeq|cmp|indexbyte|index|count)body)$)",
      "");
  return kName.found_in(name);
}

// Here `main` is the compiler's, and calls the crate's own.
bool is_rust_standard_name(std::string_view name) {
  const auto crates = crates_of(name);
  if (crates.empty()) return name == "main" || name.starts_with("rust_") || name.starts_with('<');
  return std::ranges::all_of(crates, [](std::string_view crate) {
    return crate == "core" || crate == "alloc" || crate == "std" || crate == "hashbrown";
  });
}

bool is_library_name(std::string_view name) {
  static const Pattern kName(
      R"(^(absl|boost|Catch|Eigen|fmt|folly|google|grpc\w*|nlohmann|oneapi|rapidjson|re2|spdlog|tbb|testing|v8|node|)"
      R"(asio|ranges|YAML|Q(List|Vector|Hash|Map|String)(<.*>)?)::|^(__|Builtins_)|)"
      R"(^((google\.)?golang\.org|gopkg\.in|go\.uber\.org)/|(^|[ L])(javax?|jdk|sun|kotlin|scala)[./])",
      "");
  return kName.found_in(name);
}

std::vector<std::string_view> crates_of(std::string_view name) {
  const QualifiedName parts = split_subject(name);
  std::vector<std::string_view> crates;
  for (std::string_view path : {parts.type.empty() ? name : parts.type, parts.trait}) {
    path = path.substr(0, path.find('<'));
    const auto end = path.find("::");
    if (end == kNowhere) continue;
    auto start = end;
    while (start > 0 && is_word_byte(path[start - 1])) --start;  // Past `&mut ` and the like.
    if (start < end) crates.push_back(path.substr(start, end - start));
  }
  return crates;
}

}  // namespace stacktap::report
